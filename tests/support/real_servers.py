"""Ollama and llama.cpp on loopback, with their default settings. Also used by the benchmarks."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

CHATML = "{{- range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"


@contextmanager
def running(command, health, log, environment=None):
    """`{port}` in the command and the environment stands for a free one. Yields the server's address."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    words = [str(word).format(port=port) for word in command]
    variables = os.environ | {name: str(value).format(port=port) for name, value in (environment or {}).items()}
    with log.open("w") as file, subprocess.Popen(words, stdout=file, stderr=file, env=variables) as process:
        try:
            for _ in range(900):
                assert process.poll() is None, log.read_text()
                with suppress(httpx.TransportError):
                    if httpx.get(f"http://127.0.0.1:{port}{health}").is_success:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
                    each.kill()


@contextmanager
def ollama(folder, weights):
    """Serves the SmolLM2 in `weights` as `small`."""
    environment = {"OLLAMA_HOST": "127.0.0.1:{port}", "OLLAMA_NO_CLOUD": 1, "HOME": folder}
    environment["OLLAMA_MODELS"] = folder / "models"
    with running(["ollama", "serve"], "/api/version", folder / "ollama.log", environment) as address:
        if not (folder / "weights").exists():
            (folder / "weights").mkdir()
            for path in (path for path in Path(weights).iterdir() if path.suffix in (".json", ".safetensors")):
                (folder / "weights" / path.name).write_bytes(path.read_bytes())  # It follows no links.
            (folder / "Modelfile").write_text(f'FROM ./weights\nTEMPLATE """{CHATML}"""\n')
            variables = os.environ | {"OLLAMA_HOST": address, "HOME": str(folder)}
            subprocess.run(["ollama", "create", "small"], cwd=folder, env=variables, check=True, capture_output=True)
        yield address


def imported_gguf(folder):
    """The file that Ollama made of the weights."""
    return next(path for path in (folder / "models" / "blobs").iterdir() if path.open("rb").read(4) == b"GGUF")


def llama_cpp(gguf, log, *options):
    return running(["llama-server", "-m", gguf, "--host", "127.0.0.1", "--port", "{port}", *options], "/health", log)
