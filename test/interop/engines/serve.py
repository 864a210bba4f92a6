"""Answers each line of input, a JSON call, with a line of output. Import it first: whatever else prints goes to the log."""
import json
import os
import sys

answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
argument = json.loads(sys.argv[1])


def serve(*functions):
    named = {function.__name__: function for function in functions}
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            answer = {"result": named[name](*arguments)}
        except Exception as error:  # noqa: BLE001 - the caller gets it
            answer = {"error": f"{name}: {type(error).__name__}: {error}"[:3000]}
        print(json.dumps(answer), file=answers, flush=True)
