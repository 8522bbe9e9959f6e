"""SQL on a Lamina database in a process of its own, whose values arrive exactly as Lua reads them."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any, Self

Rows = list[tuple[Any, ...]]


class Refused(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


class Server:
    """`options` are those of lamina.open. `seconds` is how long the last call took in that process."""

    def __init__(self, path: Path, **options: Any) -> None:
        program = Path(os.environ["LAMINA_BIN"], "lamina-lua")
        command = [str(program), str(Path(__file__).with_suffix(".lua")), str(path), json.dumps(options)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.seconds = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is not None:
            self.process.kill()
        self.process.communicate()
        if failure is None and self.process.returncode != 0:
            raise RuntimeError(f"Lamina's process ended with status {self.process.returncode}")

    def call(self, *request: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"Lamina's process ended during {request}")
        reply = json.loads(line)
        self.seconds = reply["seconds"]
        if "code" in reply:
            raise Refused(reply["code"], reply["message"])
        return reply.get("result")

    def execute(self, text: str) -> None:
        self.call("execute", text)

    def query(self, text: str, *parameters: Any) -> Rows:
        rows = self.call("query", text, *parameters)
        return [tuple(float.fromhex(cell[0]) if type(cell) is list else cell for cell in row) for row in rows]
