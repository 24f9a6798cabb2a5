"""Runs a spec again and again. Each run gets SIGKILL one step further on than the one before.

The kill comes when the step has written its outputs, and before TFX has noted them. After each, a
line of JSON names the step and the versions that a server would load.
"""

import json
import multiprocessing
import os
import signal
import sys
from pathlib import Path

from tfx.orchestration.portable.launcher import Launcher

import pipeline.local.tfx_pipeline  # noqa: F401 (imported once, for all forks)
from components.versions import store
from pipeline.local.run import run_spec
from schemas.spec.file import SpecFile


def run_once(file, killed):
    publish = Launcher._publish_successful_execution

    def die_or_publish(launcher, *arguments, **named):
        step = launcher._pipeline_node.node_info.id
        if step not in killed.read_text().split():
            killed.write_text(f"{killed.read_text()} {step}")
            os.kill(os.getpid(), signal.SIGKILL)
        return publish(launcher, *arguments, **named)

    Launcher._publish_successful_execution = die_or_publish
    run_spec(file)


def main(spec, *overrides):
    file, killed = SpecFile(spec, overrides), Path(spec).with_name("killed")
    killed.write_text("")
    while True:
        process = multiprocessing.get_context("fork").Process(target=run_once, args=(file, killed))
        process.start()
        process.join()
        if process.exitcode != -signal.SIGKILL:
            sys.exit(process.exitcode)
        folders = [path.parent for path in Path(spec).parent.glob("serving/*/[0-9]*/variables")]
        whole = {
            own.name: store.model_digest(str(own)) == store.read_release(str(own)).model_digest
            for own in folders
        }
        print(json.dumps([killed.read_text().split()[-1], whole]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
