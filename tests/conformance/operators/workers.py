"""The processes that convert and run, so that a crash or a hang costs one sample.

Request                     Answer
do: convert, model, opset   onnx, and the `rules` that were called
do: run, model, runs        the names of `inputs` and `outputs`, and `runs`. Each run is a list of arrays
do: rules                   `rules`, as `lower::coverage` lists them. Only the native worker knows rules

`convert` and `run` may also have the options `inputs` and `method`, and `convert` the option `assumeFinite`.
A failure is answered with `code` and `message`.
"""

import json
import select
import subprocess
import sys
from subprocess import PIPE

from conformance.operators import frames
from conformance.operators.corpus import TESTS

TIMEOUT_SECONDS = 30
PEER = [sys.executable, "-m", "conformance.operators.peer"]
PACKAGE = ["node", "--import=tsx", "conformance/operators/worker.ts"]


def build_native() -> list[str]:
    command = ["cargo", "build", "--quiet", "--example=operator_worker", "--message-format=json-render-diagnostics"]
    built = subprocess.run(command, cwd=TESTS.parent, stdout=PIPE, text=True)
    if built.returncode != 0:
        sys.exit("the native worker did not build")
    return [path for line in built.stdout.splitlines() if (path := json.loads(line).get("executable"))]


class Worker:
    def __init__(self, command: list[str]) -> None:
        self.command = command
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, cwd=TESTS, stdin=PIPE, stdout=PIPE)

    def stop(self) -> int:
        self.process.kill()
        self.process.communicate()
        return self.process.returncode

    def ask(self, **request: object) -> dict:
        try:
            self.process.stdin.write(frames.encode(request))
            self.process.stdin.flush()
            if select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0]:
                return frames.decode(self.process.stdout.read)
            self.stop()
            failure = {"code": "HANG", "message": f"no answer in {TIMEOUT_SECONDS} s"}
        except (EOFError, BrokenPipeError):
            failure = {"code": "DIED", "message": f"the process ended with status {self.stop()}"}
        self.start()
        return failure
