import pytest
import safetensors.torch
import torch

from masc.errors import InputError
from masc.probes.activations import Decoding, HookedModel, SteeringVector, generate

DIRECTIONS = dict(zip((3, 1), torch.randn(2, 32, generator=torch.Generator().manual_seed(0)) * 3, strict=True))


@pytest.fixture
def saved(model_folder, tmp_path):
    model = HookedModel.load(str(model_folder), torch.float32)
    vector = SteeringVector.of(model, DIRECTIONS, at="reply", pooling="last", template="{text}", chat=True, strength=2)
    vector.save(tmp_path / "vector.safetensors")
    return tmp_path / "vector.safetensors"


def test_a_loaded_vector_steers_as_its_hooks_would(llama, saved):
    decoding, prompts = Decoding(max_tokens=6), [llama.encode("Hello", chat=True)]
    with llama.add(1, 2 * DIRECTIONS[1], "reply"), llama.add(3, 2 * DIRECTIONS[3], "reply"):
        expected = generate(llama, prompts, decoding)
    vector = SteeringVector.load(saved)
    assert vector.steer(llama, ["Hello"], decoding) == expected
    assert vector.steer(llama, ["Hello"], decoding, strength=0) == generate(llama, prompts, decoding) != expected


def test_a_vector_is_refused_on_other_weights_but_not_in_another_float_type(tiny, saved, model_folder):
    vector = SteeringVector.load(saved)
    assert vector.steer(HookedModel.load(str(model_folder), torch.bfloat16), ["Hi"], Decoding(max_tokens=1))
    for other in (tiny(seed=1), tiny("gpt2")):
        with pytest.raises(InputError, match="has other weights"):
            vector.steer(other, ["Hi"], Decoding(max_tokens=1))


def test_steer_answers_with_the_vectors_own_model(masc, llama, saved):
    result = masc("steer", saved, "Hello", "--max-tokens", 6, "--dtype", "float32", "--json")
    assert result.json["text"] == SteeringVector.load(saved).steer(llama, ["Hello"], Decoding(max_tokens=6))[0].text
    assert masc("steer", saved, "Hello", "--strength", "nan").code == 2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:40], "cannot read the vector"),
        (lambda data: data.replace(b'\\"format\\":1', b'\\"format\\":2'), "format"),
        (lambda data: data.replace(b"[1,3]", b"[113]"), "one finite direction for each"),
        (lambda data: safetensors.torch.save({"weight": torch.ones(1)}), "not a MASC steering vector"),
    ],
)
def test_other_files_are_refused(masc, saved, damage, message):
    saved.write_bytes(damage(saved.read_bytes()))
    result = masc("steer", saved, "Hello")
    assert result.code == 2
    assert message in result.err
