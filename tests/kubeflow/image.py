"""Carries out the instructions of kubeflow/Dockerfile in Debian trees, without Docker. Needs root.

Two images stand in for those of a registry: Debian's own Python for `python:*-slim-trixie`, and a
script for Beam's `boot`, which starts Beam's pool of workers and does nothing else.
"""

import fnmatch
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tests import toy

DOCKERFILE = toy.ROOT / "kubeflow/Dockerfile"
_BOOT = """#!/bin/sh
[ "$1" = --worker_pool ] || { echo "boot $*"; exit; }
exec python -m apache_beam.runners.worker.worker_pool_main --service_port=50000
"""
_NETWORK = ("etc/resolv.conf", "etc/hosts", "etc/ssl/certs/ca-certificates.crt")
_INHERITED = re.compile(r"SSL_CERT_FILE|REQUESTS_CA_BUNDLE|HF_HUB_\w+|(?i:\w+_proxy)")
"""What a machine may need to reach PyPI and the hub."""


@dataclass
class Image:
    tree: str
    env: dict[str, str] = field(default_factory=dict)
    workdir: str = "/"
    entrypoint: list[str] = field(default_factory=list)

    def line(self, command, mounts=None, user=0, **variables):
        """Returns the command line of a container. For any user but root, its root is read-only."""
        script = [f"mount --bind {shlex.quote(self.tree)} {shlex.quote(self.tree)}"]
        for inside, outside in (
            {own: own for own in ("/proc", "/dev", "/sys")} | (mounts or {})
        ).items():
            os.makedirs(self.tree + inside, exist_ok=True)
            script.append(shlex.join(["mount", "--rbind", str(outside), self.tree + inside]))
        if user:
            script.append(shlex.join(["mount", "-o", "remount,bind,ro", self.tree]))
        inherited = {name: own for name, own in os.environ.items() if _INHERITED.fullmatch(name)}
        settings = [f"{name}={own}" for name, own in (inherited | self.env | variables).items()]
        return [
            *("unshare", "--mount", "sh", "-ec", "; ".join([*script, 'exec "$@"']), "sh"),
            *("chroot", f"--userspec={user}:{user}", self.tree),
            *("/usr/bin/env", "-i", f"--chdir={self.workdir}", *settings, *map(str, command)),
        ]


def instructions():
    text = re.sub(r"(?m)^\s*#.*\n", "", DOCKERFILE.read_text()).replace("\\\n", " ")
    return [line.split(maxsplit=1) for line in text.splitlines() if line.strip()]


def build(folder):
    """Builds the last stage in `folder`, with the Dockerfile's default arguments."""
    defaults, arguments, stages, image = {}, {}, {}, None
    for verb, text in instructions():
        known = arguments | image.env if image and verb != "FROM" else defaults
        words = shlex.split(re.sub(r"\$\{?(\w+)\}?", lambda use: known.get(use[1], ""), text))  # noqa: B023
        if verb == "FROM":
            name = words[2] if words[1:] else "image"
            image = stages[name] = _pull(words[0], folder, name)
            arguments = {}
        elif verb == "ARG":
            name, is_given, value = words[0].partition("=")
            (arguments if image else defaults)[name] = value if is_given else defaults[name]
        elif verb == "ENV":
            image.env |= dict(word.split("=", 1) for word in words)
        elif verb == "WORKDIR":
            image.workdir = words[0]
            os.makedirs(image.tree + image.workdir, exist_ok=True)
        elif verb == "ENTRYPOINT":
            image.entrypoint = json.loads(text)
        elif verb == "RUN":
            subprocess.run(image.line(["sh", "-c", text], **arguments), check=True)
        elif verb == "COPY" and words == [".", "."]:
            _copy_context(Path(image.tree + image.workdir))
        elif verb == "COPY" and words[0].startswith("--from="):
            source, target = stages[words[0].removeprefix("--from=")].tree + words[1], words[2]
            os.makedirs(os.path.dirname(image.tree + target), exist_ok=True)
            subprocess.run(["cp", "--archive", "--link", source, image.tree + target], check=True)
        else:
            raise NotImplementedError(f"{verb} {text}")
    return image


def _pull(name, folder, stage):
    tree, base = folder / stage, folder / "debian"
    if name.startswith("apache/beam_"):
        (boot := tree / "opt/apache/beam/boot").parent.mkdir(parents=True)
        boot.write_text(_BOOT)
        boot.chmod(0o755)
        return Image(str(tree))
    assert name == "python:3.13-slim-trixie", "Debian 13 has Python 3.13 only"
    if not base.exists():
        packages = "--include=python3,python3-venv,ca-certificates,netbase"
        subprocess.run(["mmdebstrap", "--variant=minbase", packages, "trixie", base], check=True)
        for path in _NETWORK:
            shutil.copyfile(f"/{path}", base / path)
    subprocess.run(["cp", "--archive", base, tree], check=True)
    return Image(
        str(tree), {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
    )


def context():
    """Returns the tracked files that Docker would be sent. Of its rules, the last match counts."""
    rules = Path(f"{DOCKERFILE}.dockerignore").read_text().split()

    def is_sent(path):
        names = [str(own) for own in (path, *path.parents)][:-1]
        matching = [rule for rule in rules if fnmatch.filter(names, rule.lstrip("!"))]
        return not matching or matching[-1].startswith("!")

    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=toy.ROOT, text=True)
    return list(filter(is_sent, map(Path, listed.split("\0")[:-1])))


def _copy_context(target):
    for path in context():
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(toy.ROOT / path, target / path)
