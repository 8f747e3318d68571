"""The method: AIE, the vector and its control, prompts and scores."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import f1_score
from torch.testing import assert_close

from benchmarks.function_vectors import plain_probability
from masc.errors import InputError
from masc.probes.activations import HookedModel, mean_states
from masc.probes.function_vectors import prompts
from masc.probes.function_vectors.analysis import gain, macro_f1
from masc.probes.function_vectors.brighter import LabelledText, LanguageData
from masc.probes.function_vectors.pairs import PairTask, WordPair, odd_word_task
from masc.probes.function_vectors.ranking import all_heads, question, rank_heads, ranking_questions
from masc.probes.function_vectors.run import StudyData, open_study
from masc.probes.function_vectors.settings import VectorSettings
from masc.probes.function_vectors.vectors import control_vector, function_vector, head_count, random_heads
from masc.stats.resampling import resamples

WORDS = "hot cold up down big small fast slow wet dry old young rich poor day night hard soft high low good bad"
OPPOSITES = PairTask(
    "opposites", [WordPair(*pair) for pair in zip(WORDS.split()[::2], WORDS.split()[1::2], strict=True)]
)
QUICK = VectorSettings(clean_prompts=2, corrupted_prompts=2, ranking_demonstrations=3)


def check_aie(model, places, settings=QUICK):
    with open_study(model, None, "fv task", StudyData(), VectorSettings()) as run:
        ranking, means = rank_heads(run, OPPOSITES, settings)
    network, items = model.weights.network, ranking_questions(model, OPPOSITES, settings, corrupted=True)
    unpatched = np.mean([plain_probability(network, item) for item in items])
    assert ranking.unpatched == pytest.approx(unpatched, abs=1e-5)
    for head in (ranking.heads[place] for place in places):
        patch = head.layer, head.head, means[head.layer][head.head]
        plain = np.mean([plain_probability(network, item, patch) for item in items]) - unpatched
        assert head.aie == pytest.approx(plain, rel=1e-3, abs=2e-6)
    return ranking


@pytest.mark.parametrize("architecture", ["qwen3", "mistral"])
def test_aie_equals_one_full_pass_a_head(tiny, architecture):
    assert check_aie(tiny(architecture), range(16)).heads[0].aie > 1e-4


@pytest.mark.real_model
def test_aie_equals_one_full_pass_a_head_on_a_real_model():
    model = HookedModel.load("HuggingFaceTB/SmolLM2-135M-Instruct", torch.float32)
    settings = VectorSettings(clean_prompts=1, corrupted_prompts=1, ranking_demonstrations=3)
    assert check_aie(model, [0, 1, 100, -1], settings).heads[0].aie > 1e-3


def test_ranking_leaves_a_16_bit_model_as_it_was(tiny):
    model = tiny()
    model.weights.network.to(torch.bfloat16)
    before = model.next_logits([[5, 6, 7]])
    with (
        open_study(model, None, "fv task", StudyData(), VectorSettings()) as run,
        model.hook(0, "residual", lambda x, _: seen.append(x.dtype) or x),
    ):
        seen = []
        rank_heads(run, OPPOSITES, QUICK)
    assert (seen[0], seen[-1]) == (torch.bfloat16, torch.float32)
    assert torch.equal(model.next_logits([[5, 6, 7]]), before)


def test_means_of_prompts_that_extend_one_another_equal_plain_means(each_model):
    groups = {1: [[5, 6, 7], [9, 8, 7, 6]], 2: [[5, 6, 7, 8, 9], [9, 8, 7, 6, 5, 4]]}
    with open_study(each_model, None, "fv task", StudyData(), VectorSettings()) as run:
        means = run.means("means", groups)
    for name, group in groups.items():
        expected = mean_states(each_model, group, each_model.layers_with_heads, site="heads")
        assert_close(means[name], expected, atol=3e-4, rtol=3e-4)


def test_corrupted_prompts_permute_the_answers_and_hold_no_test_pair(llama):
    train, validation, _ = OPPOSITES.split(42)
    for corrupted in False, True:
        [item] = ranking_questions(llama, OPPOSITES, VectorSettings(clean_prompts=1, corrupted_prompts=1), corrupted)
        blocks = llama.weights.tokenizer.decode(item.prompt + item.answer).split("\n\n")
        *shown, query = [WordPair(*block.removeprefix("Q: ").split("\nA: ")) for block in blocks]
        assert query in validation
        assert [set(column) for column in zip(*shown, strict=True)] == [set(c) for c in zip(*train, strict=True)]
        assert (set(shown) == set(train)) != corrupted


def test_a_lone_space_is_not_the_answers_first_token(llama):
    assert llama.weights.tokenizer.decode(question(llama, WordPair("one", "12")).answer[:1]) == "1"


def test_an_input_stays_in_one_split():
    task = odd_word_task()
    task = PairTask("twice", [*task.pairs, *(WordPair(pair.input.upper(), "other") for pair in task.pairs)])
    splits = [{pair.input.lower() for pair in split} for split in task.split(0)]
    assert [len(split) for split in splits] == [700, 90, 210]
    assert len(set.union(*splits)) == 1_000


@pytest.mark.parametrize("architecture", ["gpt2", "qwen3"])
def test_the_vector_has_no_bias_and_the_heads_own_width(tiny, architecture):
    model = tiny(architecture)
    means = mean_states(model, [[5, 6, 7]], model.layers_with_heads, site="heads")
    chosen = torch.zeros_like(means[2])
    chosen[[0, 3]] = means[2][[0, 3]]
    with torch.no_grad():
        expected = model.projection(2)(chosen.flatten()) - model.projection(2)(0 * chosen.flatten())
    assert_close(function_vector(model, [(2, 0), (2, 3)], means), expected)


def test_the_control_has_other_heads_of_the_same_layers_and_the_same_length(llama):
    heads = [(1, 0), (1, 1), (3, 2)]
    draws = [random_heads(llama, heads, seed) for seed in range(8)]
    assert all([layer for layer, _ in draw] == [1, 1, 3] and not set(draw) & set(heads) for draw in draws)
    assert len({frozenset(draw) for draw in draws}) > 1
    assert sorted(random_heads(llama, all_heads(llama)[:8], 0)) == all_heads(llama)[8:]
    means = mean_states(llama, [[5, 6, 7]], llama.layers_with_heads, site="heads")
    assert_close(control_vector(llama, heads, means, 0).norm(), function_vector(llama, heads, means).norm())


def test_k_is_the_papers_for_its_models(tiny, llama):
    with torch.device("meta"):
        sizes = {"hidden_size": 4096, "num_attention_heads": 32}
        qwen, other = tiny("qwen3", num_hidden_layers=36, **sizes), tiny(num_hidden_layers=32, **sizes)
    assert [head_count(model, None) for model in (qwen, other, llama)] == [20, 5, 8]
    with pytest.raises(InputError, match="at most 8"):
        head_count(llama, 9)


@given(arrays(np.bool_, st.tuples(st.just(2), st.integers(1, 12), st.integers(2, 6))))
def test_macro_f1_equals_scikit_learns(labels):
    weights = resamples(labels.shape[1], 0)[:2]
    expected = [f1_score(*labels, average="macro", zero_division=0, sample_weight=row) for row in weights]
    assert macro_f1(*labels, weights) == pytest.approx(expected)


def test_naming_an_emotion_blindly_gains_nothing_over_shuffling():
    rng = np.random.default_rng(0)
    gold, blind, weights = rng.random((200, 5)) < 0.3, rng.random((200, 5)) < 0.6, resamples(200, 0)
    informed, guessed = (gain(macro_f1(gold, p, weights), macro_f1(gold, p, weights, True), 200) for p in (gold, blind))
    assert informed.shown
    assert not guessed.shown
    shuffles = [macro_f1(gold, rng.permutation(blind), weights[:1]) for _ in range(300)]
    assert macro_f1(gold, blind, weights[:1], True) == pytest.approx(np.mean(shuffles), abs=0.005)


def test_prompts_follow_the_paper_or_its_code():
    english, spanish = LanguageData("en", ("fear", "joy"), [], []), LanguageData("es", ("disgust", "joy"), [], [])
    shown = [LabelledText("Boo", ("fear", "joy")), LabelledText("So", ())]
    instruction, *blocks = prompts.few_shot(english, shown, spanish, "Hola").split("\n\n")
    assert instruction.endswith("disgust, joy.")
    assert blocks == [
        "### Emotions: fear, joy, none\n### Input: Boo\n### Answer: fear, joy",
        "### Emotions: fear, joy, none\n### Input: So\n### Answer: none",
        "### Emotions: disgust, joy, none\n### Input: Hola\n### Answer:",
    ]
    assert prompts.clean(spanish, "Hola") == f"{instruction}\n\n{blocks[-1]}"
    assert prompts.perturbed(spanish, "Hola").split("\n", 2)[2] == blocks[-1]
    released = prompts.few_shot(english, [], spanish, "Hola", released=True)
    assert released == "### Input: Hola\n### Emotions: disgust, joy, none\n### Answer: "


def test_outputs_are_read_to_a_blank_line_and_a_label_may_span_tokens():
    assert prompts.predicted(" Joy, fear\n\n### Emotions: anger") == ("fear", "joy")
    assert prompts.predicted(" none") == prompts.predicted(" sad") == ()
    assert [prompts.is_unfinished_label(text) for text in (" sad", " sadness", " red", "\n")] == [True] + [False] * 3
