"""The server, its books, and the ways in which it can misbehave."""

import json
import threading
import traceback
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

from . import chat, protocol
from .judge import STOP, judgement, simulated_user
from .protocol import ROLES, Call, Request
from .travel import travel_agent
from .wording import reworded

NONSENSE = "Seventeen purple teaspoons, probably."
THOUGHT = "Let me think about what is being asked here."


class Quirk:
    """One misbehaviour. It lasts until `release()`, or the end of its `with` block.

    It applies to requests of `role` for which `when(request)` holds, at most `times` times.
    """

    def __init__(self, kind, value=None, *, role=None, when=None, times=None):
        assert role is None or role in ROLES, role
        self.kind, self.value, self.role, self.when, self.times = kind, value, role, when, times
        self.hits = 0
        self.released = threading.Event()
        self._hit = threading.Condition()

    def takes(self, request):
        if self.released.is_set() or self.role not in (None, request.role):
            return False
        with self._hit:
            if self.hits == self.times or (self.when and not self.when(request)):
                return False
            self.hits += 1
            self._hit.notify_all()
        return True

    def wait(self, hits=1, timeout=120):
        """Blocks until that many requests have met this quirk."""
        with self._hit:
            met = self._hit.wait_for(lambda: self.hits >= hits, timeout)
        assert met, f"{self.hits} of {hits} requests met '{self.kind}' in {timeout} s"

    def release(self):
        self.released.set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.release()


class StandIn:
    """`agent` and `simulator` take a Request and give a text, a Call, or a list of those.
    `judge` takes a Question and gives True, False, OMIT, or None for the usual verdict.
    All three can be replaced at any time.

    Chance depends on the seed, the conversation so far, and how often that very point was
    answered before. So a rerun is worded differently, unless `reset()` comes between, and
    conversations do not affect each other unless they are the same up to that point.
    """

    def __init__(self, agent=travel_agent, *, judge=None, simulator=simulated_user, seed=0):
        self.agent, self.judge, self.simulator, self.seed = agent, judge, simulator, seed
        self.requests = []
        self._quirks = []
        self._visits = Counter()
        self._crashes = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GOOGLE_API_KEY": "key-of-the-stand-in",
            "GOOGLE_GENAI_USE_VERTEXAI": "0",
            "OPENAI_API_BASE": f"{self.url}/v1",
            "OPENAI_API_KEY": "other-key-of-the-stand-in",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # or importing LiteLLM downloads it
        }
        self.dotenv = "".join(f"{name}={value}\n" for name, value in self.env.items())
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.behave()
        self._server.shutdown()
        self._server.server_close()
        assert not self._crashes, f"A script of the stand-in raised:\n{self._crashes[0]}"

    @property
    def usage(self):
        """Answered calls and their tokens, by role. Nonsense is an answer."""
        spent = {role: self._requests(role, lambda status: status == 200) for role in ROLES}
        return {
            role: {"calls": len(requests), "tokens": sum(r.tokens for r in requests)}
            for role, requests in spent.items()
        }

    @property
    def refused(self):
        """Refused calls, by role."""
        return {
            role: len(self._requests(role, lambda status: status not in (None, 200)))
            for role in ROLES
        }

    def _requests(self, role, wanted):
        return [r for r in self.requests if r.role == role and wanted(r.status)]

    def reset(self):
        """Forgets all requests, so that counts and chance start again. Quirks stay."""
        with self._lock:
            self.requests = []
            self._visits.clear()

    def behave(self):
        """Ends every quirk."""
        for quirk in self._quirks:
            quirk.release()

    def slow(self, seconds, **where):
        return self._add("slow", seconds, **where)

    def hang(self, **where):
        return self._add("hang", **where)

    def refuse(self, status, quota="PerMinute", **where):
        """ADK tries a 429 again after 5 s, and doubles that up to 120 s. A 403 or 404 is final.

        A 429's details name the `quota` that is used up, which may also be "PerDay".
        """
        return self._add("refuse", (status, quota), **where)

    def finish(self, reason, with_content=False, **where):
        """HTTP 200 with that finish reason, as for a blocked, malformed or cut answer."""
        return self._add("finish", (reason, with_content), **where)

    def no_candidates(self, block_reason=None, **where):
        """HTTP 200. With a reason, the prompt itself was blocked."""
        return self._add("no candidates", block_reason, **where)

    def nonsense(self, text=NONSENSE, **where):
        return self._add("nonsense", text, **where)

    def reword(self, role="agent", **where):
        """Replies keep their meaning. A judge rewords its rubrics, which makes ADK drop them."""
        return self._add("reword", role=role, **where)

    def reorder(self, **where):
        """Shuffles the calls of one answer."""
        return self._add("reorder", **where)

    def think_aloud(self, role="agent", **where):
        return self._add("think", role=role, **where)

    def _add(self, kind, value=None, **where):
        self._quirks.append(quirk := Quirk(kind, value, **where))
        return quirk

    def serve(self, request):
        try:
            status, body = self._respond(request)
        except Exception:
            self._crashes.append(traceback.format_exc())
            status, body = 400, protocol.error(400, self._crashes[-1])  # ADK would retry a 500
        request.status = status
        return status, body

    def _respond(self, request):
        with self._lock:
            self.requests.append(request)
            met = [quirk for quirk in self._quirks if quirk.takes(request)]
        for quirk in met:
            if quirk.kind in ("slow", "hang"):
                quirk.released.wait(quirk.value)
        quirks = {quirk.kind: quirk.value for quirk in met}
        if "refuse" in quirks:
            status, quota = quirks["refuse"]
            return status, protocol.refusal(status, request.model, quota)
        with self._lock:
            self._visits[request.place] += 1
            random = Random(f"{self.seed} {self._visits[request.place]} {request.place}")
        request.answer = [protocol.part_of(item) for item in self._answer(request, quirks, random)]
        if "think" in quirks:
            request.answer.insert(0, {"text": THOUGHT, "thought": True})
        body = protocol.response(request, request.answer)
        if "finish" in quirks:
            body = protocol.finished(body, *quirks["finish"])
        if "no candidates" in quirks:
            body = protocol.without_candidates(body, quirks["no candidates"])
        request.tokens = body["usageMetadata"]["totalTokenCount"]
        return 200, body

    def _answer(self, request, quirks, random):
        if "nonsense" in quirks:
            return [quirks["nonsense"]]
        if request.role == "judge":
            return [judgement(request, self.judge, "reword" in quirks)]
        answer = (self.agent if request.role == "agent" else self.simulator)(request)
        items = answer if isinstance(answer, list) else [answer]
        texts = [item for item in items if not isinstance(item, Call)]
        calls = [item for item in items if isinstance(item, Call)]
        if "reword" in quirks:
            texts = [text if text == STOP else reworded(text, random) for text in texts]
        if "reorder" in quirks:
            random.shuffle(calls)
        return texts + calls


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # judges ask for all their samples at once


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, _, method = self.path.rpartition("/")[2].partition(":")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_chat = self.path.endswith("/chat/completions")
        request = Request(body["model"], chat.as_gemini(body)) if is_chat else Request(model, body)
        status, answer = self.server.stand_in.serve(request)
        answer = chat.from_gemini(answer) if is_chat else answer
        text, kind = json.dumps(answer), "application/json"
        if method.startswith("stream") and status == 200:
            text, kind = f"data: {text}\n\n", "text/event-stream"
        with suppress(ConnectionError):  # the run was cancelled
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
