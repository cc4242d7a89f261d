"""A fake GitHub API on loopback. It validates each request against GitHub's OpenAPI description."""

import base64
import contextlib
import functools
import hashlib
import itertools
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from openapi_schema_validator import OAS30Validator
from support import NODE_MODULES

HEAD_COMMIT, REPOSITORY, BOT_LOGIN = "a" * 40, "acme/shop", "github-actions[bot]"
#: GitHub serves these, but its OpenAPI description lacks them.
UNDOCUMENTED_PATHS = ("/graphql", "/user-attachments/assets")


@functools.cache
def load_openapi_spec():
    return json.loads(
        (NODE_MODULES / "@octokit/openapi/generated/api.github.com.json").read_bytes()
    )


@functools.cache
def list_operations():
    """List `(method, path_pattern, operation)` for each operation in the description."""
    operations = []
    for template, item in load_openapi_spec()["paths"].items():
        pattern = re.sub(r"\{\w+\}", "[^/]+", template.replace("refs/{ref}", "refs/.*"))
        operations += [
            (method.upper(), re.compile(pattern), operation) for method, operation in item.items()
        ]
    return operations


def resolve_ref(node):
    keys = node["$ref"].split("/")[1:] if "$ref" in node else None
    return functools.reduce(dict.get, keys, load_openapi_spec()) if keys else node


def validate_request(method, path, query, body):
    """List the ways in which a request violates the OpenAPI description."""
    matching = [
        op
        for known_method, pattern, op in list_operations()
        if known_method == method and pattern.fullmatch(path)
    ]
    if not matching:
        return [f"no such operation: {method} {path}"]
    allowed = {
        resolve_ref(parameter)["name"] for op in matching for parameter in op.get("parameters", [])
    }
    violations = [f"{path} has no parameter {name}" for name in query.keys() - allowed]
    if request := matching[0].get("requestBody"):
        schema = request["content"]["application/json"]["schema"]
        violations += [error.message for error in OAS30Validator(schema).iter_errors(body)]
        violations += [
            f"{path} has no field {name}" for name in body.keys() - schema["properties"].keys()
        ]
    return violations


class FakeGitHub:
    def __init__(self):
        self.pulls = {7: make_pull_request(7)}
        self.comments, self.artifacts, self.attachments = [], [], []
        self.refs = {}
        #: Git objects by SHA, and artifacts' contents by id.
        self.objects = {}
        #: The ids of the bot's reactions, by (subject path, content).
        self.reactions = {}
        #: By node id, each text that an edited comment or description has had, oldest first.
        self.revisions = {}
        #: The parent SHAs of each commit that the API knows.
        self.parents = {}
        #: The default branch's commits, oldest first.
        self.default_branch_commits = []
        self.calls, self.violations = [], []
        #: The arguments of `inject_fault`, as tuples.
        self.faults = []
        self.write_delay_s = 0
        #: Callbacks by pattern of "METHOD path". Each runs once, before a matching request is handled.
        self.before_request_hooks = {}
        self._ids = itertools.count(100)
        self._lock = threading.Lock()
        list_operations()
        self._server = ThreadingHTTPServer(
            ("127.0.0.1", 0), functools.partial(RequestHandler, self)
        )
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def inject_fault(self, pattern, status, **options):
        """Answer the next request whose "METHOD path" matches `pattern` with `status`.

        `options`: `always` repeats the fault, `takes_effect` also performs the request, and
        `message`, `reply` and `headers` set the response.
        """
        self.faults.append((pattern, status, options))

    def add_comment(self, login, body):
        self.comments.append(
            {
                "id": (number := next(self._ids)),
                "node_id": f"comment-{number}",
                "user": {"login": login},
                "body": body,
                "html_url": f"https://gh/7#c{number}",
            }
        )
        return self.comments[-1]

    def add_artifact(self, name, data, days=None):
        entry = {
            "id": next(self._ids),
            "name": name,
            "size_in_bytes": len(data),
            "expired": False,
            "days": days,
            "expires_at": "2027-04-02T00:00:00Z",
        }
        self.artifacts.append(entry)
        self.objects[str(entry["id"])] = data
        return entry["id"]

    @property
    def comment_body(self):
        (ours,) = [comment for comment in self.comments if comment["user"]["login"] == BOT_LOGIN]
        return ours["body"]

    def handle_request(self, method, path, query, data, token):
        """Return `(status, body, headers)`. `/storage/` simulates the artifact storage host."""
        if path.startswith("/storage/"):
            if method == "PUT":
                return 200, self.add_artifact(query["name"], data, query.get("days")), {}
            return 403 if token else 200, self.objects[path.split("/")[-1]], {}
        self.calls.append(call := f"{method} {path.removeprefix(f'/repos/{REPOSITORY}')}")
        body = json.loads(data) if data and path != UNDOCUMENTED_PATHS[1] else data
        if path == "/graphql" and "userContentEdits" in body["query"]:
            self.calls[-1] = call = f"{call} revisions"
        if path not in UNDOCUMENTED_PATHS:
            self.violations += validate_request(method, path, query, body)
        if method != "GET" and re.search("comments|pulls", path):
            time.sleep(self.write_delay_s)
        for pattern in [
            pattern for pattern in self.before_request_hooks if re.search(pattern, call)
        ]:
            self.before_request_hooks.pop(pattern, lambda: None)()
        with self._lock:
            fault = next((f for f in self.faults if re.search(f[0], call)), None)
            if fault:
                _, status, options = fault
                message = options.get("message", "Resource not accessible by integration")
                if not options.get("always"):
                    self.faults.remove(fault)
                if options.get("takes_effect"):
                    self._route_request(method, path, query, body, token)
                return (
                    status,
                    options.get("reply", {"message": message}),
                    options.get("headers", {}),
                )
            status, reply, *headers = self._route_request(method, path, query, body, token)
            return status, json.loads(json.dumps(reply)), headers[0] if headers else {}

    def _edit_text(self, item, fields):
        self.revisions.setdefault(item["node_id"], [item["body"]]).append(fields["body"])
        item.update(fields)

    def _get_page(self, path, items, query, key=None):
        size, page = int(query.get("per_page", 30)), int(query.get("page", 1))
        page_items = items[(page - 1) * size : page * size]
        link = f'<{self.url}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        return (
            200,
            {key: page_items} if key else page_items,
            {"Link": link} if page * size < len(items) else {},
        )

    def _route_request(self, method, path, query, body, token):
        if len((isinstance(body, dict) and body.get("body")) or "") > 65536:
            return 422, {"message": "Body is too long"}
        match [method, *path.removeprefix(f"/repos/{REPOSITORY}").split("/")[1:]]:
            case ["POST", "graphql"] if limit := re.search(r"Edits\(first: (\d+)", body["query"]):
                texts = self.revisions.get(body["variables"]["id"], [])[::-1][: int(limit[1])]
                edits = {"nodes": [{"diff": text} for text in texts]}
                return 200, {"data": {"node": {"userContentEdits": edits}}}
            case ["POST", "graphql"]:
                return 200, {
                    "data": {"viewer": {"login": "octo" if "user" in token else BOT_LOGIN}}
                }
            case ["POST", "user-attachments", "assets"] if (
                "user" in token and query["repository_id"] == "42"
            ):
                self.attachments.append(body)
                return 201, {"url": f"https://gh/user-attachments/assets/{len(self.attachments)}"}
            case ["GET"]:
                return 200, {"id": 42}
            case ["GET", "pulls"] | ["GET", "commits", _, "pulls"]:
                pulls = [
                    p for p in self.pulls.values() if query.get("state", p["state"]) == p["state"]
                ]
                return self._get_page(
                    path,
                    [p for p in pulls if query.get("head") in (None, p["head"].get("label"))],
                    query,
                )
            case ["GET" | "PATCH", "pulls", number]:
                if method == "PATCH":
                    self._edit_text(self.pulls[int(number)], body)
                return 200, self.pulls[int(number)]
            case ["GET", "issues", _, "comments"]:
                return self._get_page(path, self.comments, query)
            case ["POST", "issues", _, "comments"]:
                return 201, self.add_comment("octo" if "user" in token else BOT_LOGIN, body["body"])
            case ["PATCH" | "DELETE", "issues", "comments", number] if comments := [
                c for c in self.comments if c["id"] == int(number)
            ]:
                if method == "DELETE":
                    self.comments.remove(comments[0])
                    return 204, None
                self._edit_text(comments[0], body)
                return 200, comments[0]
            case ["POST", "issues", *subject, "reactions"]:
                key = ("/".join(subject), body["content"])
                status = 200 if key in self.reactions else 201
                return status, {"id": self.reactions.setdefault(key, next(self._ids))}
            case ["GET", "git", "commits", sha] if sha in self.parents:
                return 200, {
                    "sha": sha,
                    "parents": [{"sha": parent} for parent in self.parents[sha]],
                }
            case ["GET", "compare", span] if {*span.split("...")} <= {*self.default_branch_commits}:
                base, head = map(self.default_branch_commits.index, span.split("..."))
                return 200, {"ahead_by": max(0, head - base), "behind_by": max(0, base - head)}
            case ["DELETE", "issues", *_, "reactions", number]:
                self.reactions = {k: v for k, v in self.reactions.items() if v != int(number)}
                return 204, None
            case ["POST", "git", "refs"]:
                if body["ref"] in self.refs:
                    return 422, {"message": "Reference already exists"}
                self.refs[body["ref"]] = body["sha"]
                return 201, body
            case ["POST", "git", _]:
                sha = hashlib.sha1(json.dumps(body).encode()).hexdigest()
                self.objects[sha] = base64.b64decode(body["content"]) if "content" in body else body
                return 201, {"sha": sha}
            case ["GET", "git", "matching-refs", *prefix]:
                return 200, [
                    {"ref": ref} for ref in self.refs if ref.startswith("/".join(["refs", *prefix]))
                ]
            case ["DELETE", "git", *ref] if self.refs.pop("/".join(ref), None):
                return 204, None
            case ["GET", "actions", "runs", _, "artifacts"]:
                return self._get_page(path, self.artifacts, query, "artifacts")
            case ["GET", "actions", "artifacts", number, "zip"]:
                return 302, None, {"Location": f"{self.url}/storage/{number}"}
        return 404, {"message": "Not Found"}


class RequestHandler(BaseHTTPRequestHandler):
    def __init__(self, github, *arguments):
        self.github = github
        super().__init__(*arguments)

    def respond_to_request(self):
        url = urlsplit(self.path)
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "")
        status, reply, headers = self.github.handle_request(
            self.command, url.path, dict(parse_qsl(url.query)), data, token
        )
        payload = b""
        if reply is not None:
            payload = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(payload)}.items():
            self.send_header(name, str(value))
        # The client may have timed out.
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(payload)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = respond_to_request

    def log_message(self, *_):
        pass


def make_pull_request(number, state="open"):
    return {
        "number": number,
        "node_id": f"pull-{number}",
        "state": state,
        "head": {"sha": HEAD_COMMIT, "label": "fan:fix"},
        "body": "Mine.",
        "html_url": f"https://gh/{number}",
    }


def make_pull_request_event(is_fork=False):
    repo = {"full_name": "fan/shop" if is_fork else REPOSITORY}
    return {
        "pull_request": {
            "number": 7,
            "head": {"sha": HEAD_COMMIT, "ref": "fix", "repo": repo},
            "base": {"ref": "main"},
        }
    }
