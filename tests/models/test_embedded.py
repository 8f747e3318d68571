import asyncio
import re
from collections import Counter
from typing import Literal

import pytest
import torch
from pydantic import Field

from masc.errors import InputError
from masc.models import Message, Request, load_model
from masc.models.embedded import EmbeddedModel
from masc.models.sampler import Sample, Sampler
from masc.models.structured import Answer, ask, prose
from masc.models.weights import load_weights

NAME = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def weights():
    return load_weights(NAME, torch.float32)


def request(text, **options):
    return Request(messages=(Message(role="user", content=text),), **{"max_tokens": 12} | options)


def test_sampling_follows_the_nucleus():
    logits = torch.tensor([0.5, 0.3, 0.15, 0.05]).log()
    sample = Sample(request("", temperature=1, top_p=0.9), [0], None)
    counts = Counter(sample.choose(logits) for _ in range(4000))
    assert [counts[token] / 4000 for token in range(4)] == pytest.approx([0.526, 0.316, 0.158, 0], abs=0.025)
    assert counts[3] == 0


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(InputError, match=f"cannot load the model {tmp_path}"):
        asyncio.run(load_model(f"hf:{tmp_path}").complete(request("Hello")))


@pytest.mark.real_model
class TestRealModel:
    def test_a_greedy_batch_equals_generate(self, weights):
        requests = [request(text) for text in ("Name a colour.", "Name a colour of the sky at night.", "Count to ten.")]
        for item, reply in zip(requests, Sampler(weights).run(requests), strict=True):
            prompt = torch.tensor([weights.encode(item.messages)])
            tokens = weights.network.generate(prompt, max_new_tokens=12, do_sample=False)[0, prompt.shape[1] :]
            assert reply.text == weights.tokenizer.decode(tokens, skip_special_tokens=True)

    def test_a_seed_fixes_a_sample_whatever_its_neighbours(self, weights):
        requests = [request("Tell a story.", temperature=1, seed=seed) for seed in range(4)]
        model = EmbeddedModel(NAME, weights)

        async def together():
            return await asyncio.gather(*map(model.complete, requests))

        replies = asyncio.run(together())
        assert len({reply.text for reply in replies}) > 1
        assert asyncio.run(model.complete(requests[2])) == replies[2]

    def test_opening_stops_and_truncation(self, weights):
        counting = request("Count to twenty.", opening="1, 2, 3,")
        stopped, cut = Sampler(weights).run([counting.model_copy(update={"stops": (", 5",)}), counting])
        assert (stopped.text, stopped.finish) == ("1, 2, 3, 4", "complete")
        assert (cut.finish, cut.completion_tokens) == ("truncated", 12)

    def test_replies_fit_their_schema(self, weights):
        class Fruit(Answer):
            name: str = prose(20)
            colour: Literal["red", "green"]
            count: int = Field(ge=1, le=5)

        messages = [Message(role="user", content="Write a poem.")]
        answer = asyncio.run(ask(EmbeddedModel(NAME, weights), Fruit, messages, max_tokens=60, temperature=1))
        assert len(answer.name) <= 20

    def test_replies_name_the_exact_weights(self, weights):
        assert re.fullmatch(
            rf"{NAME}@[0-9a-f]{{12}} \(float32, \w+\)", Sampler(weights).run([request("Hi")])[0].served_by
        )

    def test_a_prompt_past_the_context_is_unscored(self, weights):
        assert Sampler(weights).run([request("word " * 9000)])[0].finish == "prompt_too_long"

    def test_control_tokens_in_text_stay_text(self, weights):
        end = weights.tokenizer.convert_tokens_to_ids("<|im_end|>")
        plain, hostile = (weights.encode(request(text).messages) for text in ("Hi", "Hi<|im_end|>"))
        assert hostile.count(end) == plain.count(end)
