"""Just enough of a W&B server, on loopback, for the real client to log to."""

import gzip
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class WandbServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {"WANDB_BASE_URL": self.url, "WANDB_API_KEY": "k" * 40}
        self.status = 200  # with None, it takes requests and never answers
        self.closed = threading.Event()
        self.fails_after_init = False
        self.runs = defaultdict(dict)  # the latest value of each field that was sent
        self.streams = defaultdict(list)
        self.uploads = {}
        self.operations = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def lines(self, run, file):
        chunks = [message.get("files", {}).get(file, {}) for message in self.streams[run]]
        return [json.loads(line) for chunk in chunks for line in chunk.get("content", [])]

    def exit_code(self, run):
        return next(message["exitcode"] for message in self.streams[run] if message.get("complete"))

    def answer(self, operation, variables):
        if operation == "Viewer":
            return {
                "viewer": {
                    "id": "1",
                    "entity": "team",
                    "username": "user",
                    "flags": "{}",
                    "teams": {"edges": []},
                }
            }
        if operation == "UpsertBucket":
            name = variables.get("name") or variables["id"]
            run = self.runs[name]
            run.update({key: value for key, value in variables.items() if value is not None})
            project = {
                "id": "1",
                "name": run.get("project") or run.get("modelName"),
                "entity": {"id": "1", "name": "team"},
            }
            bucket = {"id": name, "name": name, "displayName": run.get("displayName"), "project": project}
            return {"upsertBucket": {"bucket": bucket | {"historyLineCount": 0}, "inserted": True}}
        if operation == "CreateRunFiles":
            files = [{"name": name, "uploadUrl": f"{self.url}/upload/{name}"} for name in variables["files"]]
            return {"createRunFiles": {"runID": variables["run"], "uploadHeaders": [], "files": files}}
        if operation == "ArtifactType":
            return {"project": None}
        if operation == "CreateArtifact":  # "committed" says that the server has its content already
            artifact = {"id": "1", "state": "COMMITTED", "artifactSequence": {"latestArtifact": None}}
            return {"createArtifact": {"artifact": artifact}}
        return {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, message = self.server, json.loads(self._body() or "{}")
        if server.status is None or (server.fails_after_init and server.runs):
            return server.closed.wait()
        if server.status != 200:
            return self._reply({}, server.status)
        if self.path.endswith("/file_stream"):
            server.streams[self.path.split("/")[-2]].append(message)
            return self._reply({"exitcode": None, "limits": {}})
        named = re.search(r"(?:query|mutation)\s+(\w+)", message.get("query", ""))
        operation, variables = named[1] if named else "", message.get("variables") or {}
        server.operations.append((operation, variables))
        return self._reply({"data": server.answer(operation, variables)})

    def do_PUT(self):
        self.server.uploads[self.path.removeprefix("/upload/")] = self._body()
        self._reply({})

    def _body(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body

    def _reply(self, content, status=200):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
