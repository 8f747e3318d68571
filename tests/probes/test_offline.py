import shutil

from huggingface_hub import constants

from masc.models.weights import load_weights
from tests.support.server import failure, serve


def test_a_cached_model_loads_at_once_when_the_hub_is_down(model_folder, tmp_path, monkeypatch):
    commit, cached = "a" * 40, tmp_path / "models--team--tiny"
    shutil.copytree(model_folder, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    requests = []
    monkeypatch.setattr(
        "http.server.BaseHTTPRequestHandler.log_request", lambda handler, *_: requests.append(handler.path)
    )
    with serve(lambda body: failure(503)) as address:
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr("huggingface_hub.HfApi.repo_info", lambda *_, **__: requests.append("repo_info"))
        weights = load_weights("hf:team/tiny")
    assert (weights.revision, requests) == (commit, ["/v1/team/tiny/resolve/main/config.json"])
    assert weights.tokenizer.chat_template
