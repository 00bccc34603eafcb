"""Stands in for a payment service. It prints its address, which PAYMENTS_URL has to name."""

import json
import secrets
from http.server import BaseHTTPRequestHandler, HTTPServer


class Payments(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        refund = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print("Paid", refund, flush=True)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"id": f"re_{secrets.token_hex(7)}"}).encode())


server = HTTPServer(("127.0.0.1", 0), Payments)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
