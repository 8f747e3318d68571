import pytest

from masc.judge.static import analyse

CLASSES = """
class Slow:
    def __init__(self):
        self.items = []
    def add(self, x):
        if x not in self.items:
            self.items.append(x)
    def __contains__(self, x):
        return x in self.items
    @property
    def largest(self):
        return max(self.items)

class Fast:
    def __init__(self):
        self.items = set()
    def add(self, x):
        self.items.add(x)

class Child(Slow):
    def add(self, x):
        super().add(x)

class Mixed(Fast, Slow):
    pass

class Both:
    def __init__(self):
        self.slow, self.fast = Slow(), Fast()
    def _open(self):
        self.late = Slow()
    def slowly(self, x):
        self.slow.add(x)
    def quickly(self, x):
        self.fast.add(x)
    def later(self, items):
        self._open()
        for x in items:
            self.late.add(x)
"""


@pytest.mark.parametrize(
    ("entry_point", "degree"),
    [
        ("Slow.add", 1),
        ("Fast.add", 0),
        ("Child.add", 1),
        ("Mixed.add", 0),
        ("Both.slowly", 1),
        ("Both.quickly", 0),
        ("Both.later", 2),
        ("Slow", 2),
        ("Fast", 1),
    ],
)
def test_the_entry_point_names_the_class(entry_point, degree):
    assert analyse(CLASSES, entry_point).degree == degree


def test_a_method_of_another_class_is_not_taken_instead():
    assert analyse(CLASSES, "Fast.slowly").strategy == "no function named Fast.slowly"


@pytest.mark.parametrize(
    ("made", "used", "degree"),
    [
        ("Slow()", "bag.add(x)", 2),
        ("Fast()", "bag.add(x)", 1),
        ("Both()", "bag.fast.add(x)", 1),
        ("Both()", "bag.slow.add(x)", 2),
        ("Fast() if a else Slow()", "bag.add(x)", 2),
        ("Slow()", "bag.items.append(x in bag)", 2),
        ("Slow()", "bag.items.append(bag.largest)", 2),
    ],
)
def test_a_call_goes_to_its_receivers_class(made, used, degree):
    assert analyse(f"{CLASSES}\ndef f(a):\n    bag = {made}\n    for x in a:\n        {used}", "f").degree == degree


@pytest.mark.parametrize(("annotation", "degree"), [("Slow", 1), ("'Fast'", 0)])
def test_an_annotation_gives_the_receivers_class(annotation, degree):
    assert analyse(f"{CLASSES}\ndef f(bag: {annotation}, x):\n    bag.add(x)", "f").degree == degree


def test_a_wrapper_is_not_recursion_but_a_linked_node_is():
    source = """
class Wrapper:
    def depth(self):
        return self.inner.depth() + self.inner.depth()
class Link:
    def depth(self):
        return 1 + self.next.depth() if self.next else 0
"""
    assert (analyse(source, "Wrapper.depth").degree, analyse(source, "Link.depth").degree) == (0, 1)
