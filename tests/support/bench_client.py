"""A client of /bench, for the tests."""

import json
import uuid

from support.needs import eventually


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json()


class BenchRun:
    def __init__(self, server, *questions, user="alice", client=None, **selection):
        self.http = client or server.client(server.token(user))
        body = {"model_name": "m", "question_ids": questions, **selection}
        self.made = ok(self.http.post("/bench/runs", json=body), 201)
        self.id = self.made["run_id"]
        self.folder = server.store / "runs" / self.id

    def post(self, question, answer="", files=None, key=None, http=None, **meta):
        parts = [("meta", (None, json.dumps({"answer": answer, **meta})))]
        parts += [("files", pair) for pair in (files or {}).items()]
        return (http or self.http).post(
            f"/bench/submit/{question}",
            params={"run_id": self.id},
            headers={"Idempotency-Key": key or uuid.uuid4().hex},
            files=parts,
        )

    def result(self, question):
        def ready():
            reply = self.http.get(f"/bench/results/{question}", params={"run_id": self.id})
            return reply.status_code != 202 and ok(reply)

        (found,) = eventually(ready, 300)
        return found

    def graded(self, question, *arguments, **options):
        ok(self.post(question, *arguments, **options))
        return self.result(question)

    def score(self, question, *arguments, **options):
        return self.graded(question, *arguments, **options)["overall_weighted_score"]


def criteria(**checks):
    """A question's fields, from name=(verifier, value)."""
    return {
        "reference_answers": [{"key": k, "value": value} for k, (_, value) in checks.items()],
        "scoring_checklist": [
            {"id": k, "criterion": "It holds.", "verify": verify}
            for k, (verify, _) in checks.items()
        ],
    }
