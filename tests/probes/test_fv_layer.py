"""What the studies need of the activation layer: branches, and the papers' architectures."""

import json

import pytest
import safetensors.torch
import torch
import transformers
from torch.testing import assert_close

from masc.errors import InputError
from masc.models import Message, Request
from masc.models.sampler import Sampler
from masc.models.weights import load_weights
from masc.probes.activations import Decoding, HookedModel, SteeringVector, branches_of, generate, greedy_branches

PROMPTS = [[5, 6, 7, 8, 9, 10, 11, 12, 13], [5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], [5, 6, 20, 21], [30], [5, 6, 7]]
VECTORS = torch.randn(2, 32, generator=torch.Generator().manual_seed(0)) * 2
INJECTIONS = [{}, {1: VECTORS[0]}, {1: VECTORS[1], 2: VECTORS[1]}]


@torch.inference_mode()
def plain_reply(model, prompt, injection, steps):
    """No cache and no batch: the vector is added from the prompt's last token on."""
    tokens = list(prompt)

    def adder(vector):
        return lambda module, args, out: out + vector * (torch.arange(len(tokens)) >= len(prompt) - 1)[:, None]

    hooks = [model.block(layer).register_forward_hook(adder(vector)) for layer, vector in injection.items()]
    for _ in range(steps):
        token = int(model.weights.network(torch.tensor([tokens]), use_cache=False).logits[0, -1].argmax())
        if token in model.weights.end_tokens:
            break
        tokens.append(token)
    for hook in hooks:
        hook.remove()
    return tokens[len(prompt) :]


def check_branches(model, branches, prompts):
    found = dict(greedy_branches(branches, prompts, INJECTIONS, lambda index, reply: len(reply) < 3 - index % 2))
    assert found == {
        index: [plain_reply(model, prompt, injection, 3 - index % 2) for injection in INJECTIONS]
        for index, prompt in enumerate(prompts)
    }
    assert len({tuple(reply) for reply in found[0]}) > 1


def test_branches_equal_plain_decoding_in_every_architecture(each_model):
    check_branches(each_model, branches_of(each_model), PROMPTS[:2])


@pytest.mark.parametrize("architecture", ["llama", "mistral"])
def test_branches_survive_small_batches_and_earlier_prompts(tiny, architecture):
    model = tiny(architecture)
    branches = branches_of(model)
    branches.max_rows = 2
    check_branches(model, branches, PROMPTS)
    check_branches(model, branches, [[5, 6, 7, 40], [5, 6, 7, 8]])


def test_shared_tokens_are_run_once(llama):
    branches = branches_of(llama)
    with llama.record(0) as passes:
        branches.load(PROMPTS[:3])
        branches.load([[5, 6, 20, 22, 23]])
    assert [len(rows[0]) for rows in passes] == [8 + 2 + 1, 1]


def save_ministral(tiny, folder):
    text = tiny("ministral3", head_dim=16).weights
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.Mistral3Config(
        text_config=text.network.config.to_dict(), vision_config=vision, tie_word_embeddings=False
    )
    network = transformers.AutoModelForImageTextToText.from_config(config).eval()
    network.model.language_model.load_state_dict(text.network.model.state_dict())
    network.lm_head.load_state_dict(text.network.lm_head.state_dict())
    network.save_pretrained(folder)
    text.tokenizer.save_pretrained(folder)
    return text.network


LLAMA_31_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500_000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


@pytest.mark.parametrize("family", ["qwen3", "llama", "mistral3"])
def test_the_papers_architectures_load_and_steer(tiny, tmp_path, family):
    if family == "mistral3":
        original = save_ministral(tiny, tmp_path)
    else:
        weights = tiny(family, **({"rope_parameters": LLAMA_31_ROPE} if family == "llama" else {})).weights
        original = weights.network
        original.save_pretrained(tmp_path)
        weights.tokenizer.save_pretrained(tmp_path)
    model = HookedModel.load(f"hf:{tmp_path}", torch.float32)
    assert model.weights.network.config.model_type == family
    assert_close(model.next_logits(PROMPTS[:1])[0], original(torch.tensor(PROMPTS[:1])).logits[0, -1].detach())
    check_branches(model, branches_of(model), PROMPTS[:2])
    decoding = Decoding(max_tokens=3)
    [reply] = generate(model, [model.encode("Hi", chat=True)], decoding)
    request = Request(messages=(Message(role="user", content="Hi"),), max_tokens=3)
    assert Sampler(model.weights).run([request]) == [reply]
    vector = SteeringVector.of(model, INJECTIONS[2], at="reply", pooling="last", template="", chat=True)
    assert vector.steer(model, ["Hi"], decoding) != [reply]


def test_ministrals_fp8_weights_are_widened(tiny, tmp_path):
    original = save_ministral(tiny, tmp_path)
    tensors = safetensors.torch.load_file(tmp_path / "model.safetensors")
    for name in [name for name in tensors if "language_model" in name and name.endswith("_proj.weight")]:
        scale = tensors[name].abs().max() / 448
        tensors |= {name: (tensors[name] / scale).to(torch.float8_e4m3fn), f"{name}_scale_inv": scale}
    safetensors.torch.save_file(tensors, tmp_path / "model.safetensors")
    config = json.loads((tmp_path / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "fp8", "activation_scheme": "static", "weight_block_size": None}
    (tmp_path / "config.json").write_text(json.dumps(config))
    loaded = HookedModel(load_weights(str(tmp_path), torch.float32)).projection(1).weight
    assert_close(loaded, original.model.layers[1].self_attn.o_proj.weight, rtol=0.07, atol=1e-3)


def test_heads_are_not_mapped_through_quantised_weights(tiny):
    model = tiny()
    model.projection(0).to(torch.float8_e4m3fn)
    with pytest.raises(InputError, match="quantised"):
        model.head_to_residual(0, 0, torch.ones(8))
