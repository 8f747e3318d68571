"""Draws trees: binary ones in LeetCode's notation, and lists and dictionaries that hold their like."""

from collections.abc import Iterator, Sequence
from typing import Any

from masc.judge.scaling.context import Place
from masc.judge.scaling.draw import Draw, Drawer, TooLarge
from masc.judge.scaling.records import sequence
from masc.judge.scaling.shapes import branches
from masc.judge.scaling.traits import Samples

_DEEPEST = 130  # Python's own readers and writers of nested values give out at a few times this.


def binary_tree(samples: Samples, place: Place) -> Drawer:
    """Values are drawn from left to right, so that a search tree is one whose values are sorted."""
    values, key = sequence([_in_order(sample) for sample in samples], place), place.key
    complete = all(None not in sample for sample in samples)

    def drawn(draw: Draw, count: int) -> list[Any]:
        count -= count > 2 and count % 2 == 0  # Only an odd number of nodes can be perfect or symmetric.
        shapes = ("random", "chain", "left chain", "zigzag", "two chains", "comb", "complete")
        shape = "complete" if complete and draw.keeps(key, "complete") else draw.pick(key, "shape", *shapes)
        items = draw.made[key] = values(draw, count)
        written: list[Any] = []
        spans = [(0, count, 0)]
        for low, high, depth in spans:
            if low == high:
                written.append(None)
                continue
            rightwards = {"chain": True, "zigzag": depth % 2 == 0, "two chains": low > count // 2}.get(shape, False)
            if shape == "random":
                root = draw.rng.randrange(low, high)
            elif shape == "complete" or (shape == "two chains" and not depth):
                root = low + (_complete_left(high - low) if shape == "complete" else count // 2)
            else:
                root = low if rightwards else max(high - 1 - (shape == "comb"), low)
            written.append(items[root])
            spans += [(low, root, depth + 1), (root + 1, high, depth + 1)]
        while written and written[-1] is None:
            written.pop()
        return written

    return drawn


def nested(samples: Sequence[Any], place: Place) -> Drawer:
    """A tree of records with a list of children, of lists within lists, or of dictionaries within dictionaries."""
    root, trees = samples[0], [list(_nodes(sample)) for sample in samples]
    child_key = (
        next((key for key in root if branches({**root, key: None}) != branches(root)), None)
        if isinstance(root, dict)
        else None
    )
    is_record = child_key is not None and isinstance(root[child_key], list)
    if is_record:
        own = [[{key: value for key, value in node.items() if key != child_key} for node in nodes] for nodes in trees]
    elif isinstance(root, dict):
        own = [[pair for node in nodes for pair in node.items() if not isinstance(pair[1], dict)] for nodes in trees]
    else:
        own = [[item for node in nodes for item in node if not isinstance(item, list)] for nodes in trees]
    contents = sequence(own, place.inner("nodes"))

    def drawn(draw: Draw, count: int) -> Any:
        items, depths = contents(draw, count), [0]
        made: list[Any] = [{**item, child_key: []} if is_record else type(root)([item]) for item in items]
        for child, parent in list(enumerate(draw.parents(place.key, count)))[1:]:
            depths.append(depths[parent] + 1)
            if depths[-1] > _DEEPEST:
                raise TooLarge
            if is_record or isinstance(root, list):
                (made[parent][child_key] if is_record else made[parent]).append(made[child])
            else:
                made[parent][f"{items[child][0]}{child}"] = made[child]
        return made[0]

    return drawn


def _nodes(value: Any) -> Iterator[Any]:
    pending = [value]
    for node in pending:
        yield node
        pending += branches(node)


def _in_order(written: Sequence[Any]) -> list[Any]:
    """A node's place is the path to it, with a left turn as 0, a right turn as 2, and 1 for stopping there."""
    paths, placed = [""], []
    for path, value in zip(paths, written, strict=False):
        if value is not None:
            placed.append((f"{path}1", value))
            paths += [f"{path}0", f"{path}2"]
    return [value for _, value in sorted(placed, key=lambda pair: pair[0])]


def _complete_left(size: int) -> int:
    """The size of the left subtree."""
    half = 1 << size.bit_length() >> 2
    return min(size - half, 2 * half - 1) if size > 1 else 0
