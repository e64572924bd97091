"""Replies in the shapes that OpenAI-compatible servers give them."""


def reply(text, reason="stop", message=None, usage=None, **log_probs):
    listed = [{"token": token, "logprob": value} for token, value in log_probs.items()]
    steps = {"content": [{"token": text, "logprob": 0, "top_logprobs": listed}]} if listed else None
    choice = {"message": {"content": text, **(message or {})}, "logprobs": steps, "finish_reason": reason}
    return 200, {"choices": [choice], "usage": {"total_tokens": 100, **(usage or {})}}, {}


def error(status, message, param=None):
    return status, {"error": {"message": message, "type": "invalid_request_error", "param": param}}, {}
