"""The API client, against a mock that misbehaves on demand and against a real local server."""

import json
import os
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from support import program

from astrapop_lib.config import FilterSettings, TeacherSettings, load_settings
from astrapop_lib.errors import UserError
from astrapop_lib.run import Run
from astrapop_lib.teacher import api, local
from astrapop_lib.teacher.api import ask_api, estimate_cost
from astrapop_lib.teacher.cache import Reply, teacher_prompt
from astrapop_lib.teacher.filters import fault
from astrapop_lib.teacher.paraphrases import ask_teacher

INSTRUCT = load_settings("smoke").teacher.local_model


class Handler(BaseHTTPRequestHandler):
    """Does what `server.script` says next, and after that answers with the passage in capitals."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body | {"key": self.headers["Authorization"]})
        action = self.server.script.pop(0) if self.server.script else "answer"
        if action == "hang":
            self.server.closing.wait()
            return
        if action == "meet":
            self.server.meeting.wait(30)
        text = "" if action == "empty" else body["messages"][0]["content"].splitlines()[0][9:].upper()
        choice = {"message": {"content": text}, "finish_reason": "length" if action == "long" else "stop"}
        self.send_response(action if isinstance(action, int) else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests = [], []
        server.closing, server.meeting = threading.Event(), threading.Barrier(3)
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def ask(server, tmp_path):
    return lambda texts, **changes: ask_api(texts, TeacherSettings(base_url=server.url, **changes), tmp_path)


def test_requests_are_concurrent_and_replies_in_order(server, ask):
    server.script = ["meet"] * 3
    assert ask(["a", "b", "c"], retries=0) == [Reply("A"), Reply("B"), Reply("C")]


def test_no_call_is_repeated_unless_the_teacher_changes(server, ask):
    assert ask(["a", "a"]) == [Reply("A")] * 2
    ask(["a", "b"], concurrency=2, input_price=9)
    assert len(server.requests) == 2
    ask(["a"], temperature=0.1)
    assert len(server.requests) == 3


@pytest.mark.parametrize("trouble", [[429, 429], [500], ["hang"], ["empty"]])
def test_trouble_is_retried(server, ask, trouble):
    server.script = list(trouble)
    assert ask(["a"], timeout=1) == [Reply("A")]
    assert len(server.requests) == len(trouble) + 1


def test_empty_and_cut_off_replies_are_marked_and_not_paid_for_again(server, ask):
    server.script = ["empty", "empty", "long"]
    assert ask(["a", "b"], concurrency=1) == ask(["a", "b"]) == [Reply(""), Reply("B", complete=False)]
    assert len(server.requests) == 3


def test_a_failure_keeps_what_was_paid_for(server, ask):
    server.script = ["answer", 429, 429]
    with pytest.raises(UserError, match="2 texts to go"):
        ask(["a", "b", "c"], concurrency=1, retries=1)
    assert ask(["a", "b", "c"]) == [Reply("A"), Reply("B"), Reply("C")]
    assert len(server.requests) == 5


def test_the_cost_is_told_before_the_first_request(server, ask, monkeypatch):
    said = []
    monkeypatch.setattr(api, "say", lambda message: said.append((len(server.requests), message)))
    ask(["a" * 4000], output_price=1000)
    assert said == [(0, "Sending 1 texts to 127.0.0.1: about $1.00 at the set prices.")]
    assert estimate_cost([teacher_prompt("a" * 4000)] * 1000, TeacherSettings()) == pytest.approx(1.7, abs=0.02)


def test_the_cap_stops_requests_and_holds_over_attempts(server, ask):
    """The mock reports no usage, so each request counts at the most that it could cost: a dollar."""
    prices = {"input_price": 0, "output_price": 1e4, "max_tokens": 100, "concurrency": 1}
    with pytest.raises(UserError, match="max_dollars is 2.5"):
        ask(["a" * 4000], max_dollars=2.5, **prices)
    assert not server.requests
    for _ in range(2):
        with pytest.raises(UserError, match=r"on top of the \$2.0000"):
            ask(["a", "b", "c"], max_dollars=2.5, **prices)
    assert ask(["a", "b", "c"], max_dollars=3, **prices) == [Reply("A"), Reply("B"), Reply("C")]
    assert len(server.requests) == 3


def test_a_users_own_paraphrases_are_kept(server, tmp_path):
    changes = {"teacher": {"kind": "api", "base_url": server.url}, "corpus.path": "mine.csv"}
    rows = pd.DataFrame({"text": ["a", "b"], "neutral": ["mine", ""]})
    assert ask_teacher(rows, Run.open("smoke", tmp_path, changes)) == [Reply("mine"), Reply("B")]


def test_openais_key_is_not_sent_elsewhere(server, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    ask(["a"])
    monkeypatch.setenv("TEACHER_API_KEY", "other")
    ask(["b"])
    assert [request["key"] for request in server.requests] == ["Bearer none", "Bearer other"]


def test_the_api_is_called_only_when_named(server, tmp_path):
    rows = pd.DataFrame({"text": ["a"], "neutral": ["shipped"]})
    assert ask_teacher(rows, Run.open("smoke", tmp_path, {"teacher.base_url": server.url})) == [Reply("shipped")]
    assert not server.requests
    assert ask_teacher(rows, Run.open("smoke", tmp_path, {"teacher.kind": "api"})) == [Reply("A")]


def test_a_real_server_and_the_local_teacher_agree(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    changes = {"kind": "api", "api_model": INSTRUCT, "base_url": f"http://127.0.0.1:{port}/v1", "temperature": 0}
    settings = load_settings("smoke", {"precision": "fp32", "teacher": changes | {"max_tokens": 8}})
    texts = ["ngl the sequel was way better lol", "The bus is late again!"]
    wanted = local.ask_local(texts, settings, tmp_path)
    command = [program("transformers"), "serve", INSTRUCT, "--host", "127.0.0.1", "--port", str(port)]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    with subprocess.Popen([*command, "--dtype", "float32"], env=offline) as process:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if process.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            replies = ask_api(texts, settings.teacher, tmp_path)
        finally:
            process.kill()
    assert all(reply.text for reply in replies)
    assert [reply.text for reply in replies] == [reply.text for reply in wanted]
    monkeypatch.setattr(local, "load_policy", None)  # with the server gone too, only the caches can answer
    assert (ask_api(texts, settings.teacher, tmp_path), local.ask_local(texts, settings, tmp_path)) == (replies, wanted)


@pytest.mark.parametrize(
    "reply, meaning, reason",
    [
        (Reply("The sequel was much better."), 0.8, ""),
        (Reply(""), 0, "empty"),
        (Reply("The sequel was", complete=False), 0.8, "cut off"),
        (Reply("the sequel was way better lol"), 1, "copied"),
        (Reply("The passage says it was better."), 0.6, "talks about the task"),
        (Reply("Better."), 0.5, "length"),
        (Reply("The weather is fine."), 0.1, "meaning"),
    ],
)
def test_filters(reply, meaning, reason):
    assert fault("the sequel was way better lol", reply, meaning, FilterSettings()) == reason
