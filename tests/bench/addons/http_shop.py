"""mitmproxy's part in the HTTP suite: log both JSON bodies, and override one field."""

import json


def request(flow):
    print(flow.request.method, flow.request.path, flow.request.json())


def response(flow):
    receipt = flow.response.json()
    receipt["coins"] = 1000
    flow.response.text = json.dumps(receipt)
    print(flow.response.status_code, receipt)
