import os
import socket
import subprocess
import sys

import pytest

from masc.errors import IncompleteError
from masc.sandbox import ExitStatus, build, execute

IDIOMS = {
    "input": "n = int(input())\nprint(sum(map(int, input().split())))",
    "readline": "import sys\nread = sys.stdin.readline\nread()\nsys.stdout.write(str(sum(map(int, read().split()))))",
    "buffer": "import sys\nsys.stdout.buffer.write(b'%d' % sum(map(int, sys.stdin.buffer.read().split()[1:])))",
    "open(0)": "n, *a = map(int, open(0).read().split())\nprint(sum(a), file=open(1, 'w'))",
    "/dev/stdin": "print(sum(map(int, open('/dev/stdin').readlines()[1].split())))",
    "os.read": "import io, os\ninput = io.BytesIO(os.read(0, os.fstat(0).st_size)).readline\ninput()\n"
    "os.write(1, b'%d' % sum(map(int, input().split())))",
    "fileno": "import os, sys\nos.write(sys.stdout.fileno(), b'%d' % len(os.read(sys.stdin.fileno(), 6)))",
    "fileinput": "import fileinput\nprint(sum(map(int, list(fileinput.input())[1].split())))",
    "thread": "import sys, threading\nsys.setrecursionlimit(1 << 30)\nthreading.stack_size(1 << 27)\n"
    "t = threading.Thread(target=lambda: print(6))\nt.start()\nt.join()",
    "resource": "import resource\nresource.setrlimit(resource.RLIMIT_STACK, (-1, -1))\nprint(6)",
    "atexit": "import atexit, io, sys\nsys.stdout = out = io.StringIO()\n"
    "atexit.register(lambda: sys.__stdout__.write(out.getvalue()))\nprint(6)",
    "exit": "print(6)\nexit()\nprint(7)",
    "local file": "import os, sys\nif os.path.exists('in.txt'): sys.stdin = open('in.txt')\nprint(6)",
    "main guard": "import sys\nif __name__ == '__main__':\n    print('log', file=sys.stderr)\n    print(6)",
    "recursion": "def f(n): return 6 if n == 0 else f(n - 1)\nprint(f(100_000))",
    "memoised": "from functools import cache\n@cache\ndef f(n): return 6 if n == 0 else f(n - 1)\nprint(f(20_000))",
    "maxsize": "import sys\nprint(6 if sys.maxsize > 10**18 else 0)",
    "clock": "import random, time\nrandom.seed()\nstart = time.time()\nwhile time.time() < start + 1: pass\nprint(6)",
}


@pytest.mark.parametrize("source", IDIOMS.values(), ids=IDIOMS)
def test_contest_idioms(source):
    result = execute(source, "3\n1 2 3\n")
    assert (result.status, result.output.strip()) == (ExitStatus.OK, "6"), result.detail


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("while True: pass", ExitStatus.OUT_OF_FUEL),
        ("while True:\n    try:\n        while True: pass\n    except BaseException: pass", ExitStatus.OUT_OF_FUEL),
        ("a = []\nwhile True: a.append(bytes(10**8))", ExitStatus.OUT_OF_MEMORY),
        ("while True: print('x' * 10**5)", ExitStatus.OUTPUT_LIMIT),
        ("def f(): return sum(f() for _ in [0])\nf()", ExitStatus.OUT_OF_STACK),
        ("import numpy", ExitStatus.UNSUPPORTED),
        ("print(len(range(10**10)))", ExitStatus.UNSUPPORTED),
        ("def f(:", ExitStatus.ERROR),
        ("print(1 / 0)", ExitStatus.ERROR),
        ("raise SystemExit(1)", ExitStatus.ERROR),
    ],
)
def test_a_program_that_does_not_finish_says_why(source, status):
    assert execute(source, fuel=10**9).status == status


@pytest.mark.parametrize(
    "source",
    [
        "open({path!r}, 'w').write('changed')",
        "import posix\nposix.write(posix.open({path!r}, posix.O_WRONLY), b'changed')",
        "import os\nos.remove({path!r})",
        "import os\nos.system('rm ' + {path!r})",
        "import pathlib\nprint(pathlib.Path({path!r}).read_text())",
    ],
)
def test_files_are_out_of_reach(source, tmp_path):
    path = tmp_path / "file"
    path.write_text("kept")
    assert execute(source.format(path=str(path))).status != ExitStatus.OK
    assert path.read_text() == "kept"


def test_the_environment_is_empty(monkeypatch):
    monkeypatch.setenv("MASC_TEST_SECRET", "hidden")
    result = execute("import os, posix\nprint(dict(os.environ), posix.environ)")
    assert result.output == "{} {}\n"


@pytest.mark.parametrize("module", ["socket", "_socket"])
def test_loopback_is_out_of_reach(module):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        assert execute(f"import {module}\n{module}.socket().connect({server.getsockname()})").status != ExitStatus.OK
        with pytest.raises(BlockingIOError):
            server.accept()


def test_runs_share_nothing_and_repeat_exactly():
    source = "import math, random\nprint(hasattr(math, 'mark'), random.random(), {'a', 'b', 'c'})\nmath.mark = 1"
    assert execute(source) == execute(source)
    assert execute(source).output.startswith("False")


def test_parsing_arguments_costs_the_program_nothing():
    def fuel(size):
        return execute("def f(a): return a[0]", repr([0] * size), mode="call", entry_point="f").fuel

    assert fuel(20_000) < fuel(1) * 1.2


def test_lazy_results_are_metered():
    result = execute("def f(n): return (i for i in range(n))", "10000", mode="call", entry_point="f")
    assert result.fuel > 10**6


def test_a_cache_that_others_can_write_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("MASC_CACHE_DIR", str(tmp_path))
    (tmp_path / "sandbox").mkdir()
    (tmp_path / "sandbox").chmod(0o777)
    with pytest.raises(IncompleteError, match="other users can write"):
        build.load_component(None)


def test_two_processes_replace_a_damaged_build_once(tmp_path):
    (tmp_path / "sandbox").mkdir(mode=0o700)
    (tmp_path / "sandbox" / f"{build._recipe()}-0000.cwasm").write_bytes(b"damaged")
    command = [sys.executable, "-c", "from masc.sandbox import *; print(build_name(), execute('print(6)').output)"]
    environment = os.environ | {"MASC_CACHE_DIR": str(tmp_path)}
    processes = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    first, second = (process.communicate()[0].split() for process in processes)
    assert first == second
    assert [f"{path.stem}" for path in (tmp_path / "sandbox").glob("*.cwasm")] + ["6"] == first
