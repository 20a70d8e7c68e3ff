"""The system's Firefox over WebDriver BiDi, with the few calls of Playwright's page that tests need."""

import itertools
import json
import re
import subprocess
import time
from contextlib import contextmanager

from websockets.sync.client import connect

NAMED_KEYS = {
    "Tab": "\ue004",
    "Enter": "\ue006",
    "\n": "\ue006",
    "Shift": "\ue008",
    "Escape": "\ue00c",
    "Space": " ",
    "Home": "\ue011",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}


@contextmanager
def running_firefox(program, profile):
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    log = profile / "firefox.log"
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            deadline = time.monotonic() + 90
            while not (found := re.search(r"listening on (ws://\S+)", log.read_text())):
                assert time.monotonic() < deadline and process.poll() is None, log.read_text()
                time.sleep(0.1)
            with connect(f"{found[1]}/session", proxy=None, max_size=None, open_timeout=60) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


class Firefox:
    def __init__(self, socket):
        self._socket, self._ids, self.faults = socket, itertools.count(), []
        self.keyboard = self.mouse = self
        self._ask("session.new", capabilities={})
        self._ask("session.subscribe", events=["log.entryAdded"])
        self._tab = self._ask("browsingContext.create", type="tab")["context"]
        self._ask("browsingContext.setViewport", context=self._tab, viewport={"width": 1280, "height": 800})

    def _ask(self, method, **params):
        self._socket.send(json.dumps({"id": (number := next(self._ids)), "method": method, "params": params}))
        while (answer := json.loads(self._socket.recv(60))).get("id") != number:
            if answer.get("params", {}).get("type") == "javascript":
                self.faults.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def goto(self, url):
        self._ask("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, function, arg=None):
        expression = f"JSON.stringify(({function})({json.dumps(arg)}) ?? null)"
        done = self._ask(
            "script.evaluate", expression=expression, target={"context": self._tab}, awaitPromise=False
        )
        assert done["type"] == "success", done
        return json.loads(done["result"]["value"])

    def wait_for_function(self, function, arg=None):
        deadline = time.monotonic() + 30
        while not self.evaluate(function, arg):
            assert time.monotonic() < deadline, (function, arg)
            time.sleep(0.03)

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._ask("input.performActions", context=self._tab, actions=[source])

    def _strokes(self, names):
        keys = [NAMED_KEYS.get(name, name) for name in names]
        return [{"type": "keyDown", "value": key} for key in keys] + [
            {"type": "keyUp", "value": key} for key in keys[::-1]
        ]

    def press(self, chord):
        self._perform("key", self._strokes(chord.split("+")))

    def type(self, text):
        self._perform("key", [stroke for key in text for stroke in self._strokes([key])])

    def move(self, x, y):
        self._perform("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}])

    def down(self):
        self._perform("pointer", [{"type": "pointerDown", "button": 0}])

    def up(self):
        self._perform("pointer", [{"type": "pointerUp", "button": 0}])
