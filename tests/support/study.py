"""Scripted models for the commands that work on a stored search."""

import json

from masc.models import ModelError
from tests.support.scripted import assistant, fields_of, prompt_of


def auditor(is_consistent=lambda code: code.count("for ") > 1, evidence=lambda code: code.splitlines()[-1]):
    """Also answers as the writer and judge do."""

    def script(request):
        if "consistent" not in fields_of(request):
            return assistant()(request)
        code = prompt_of(request).rpartition("<code>\n")[2].removesuffix("\n</code>")
        return json.dumps({"procedure": "=All pairs.", "evidence": evidence(code), "consistent": is_consistent(code)})

    return script


def down(request):
    raise ModelError("the server is down")
