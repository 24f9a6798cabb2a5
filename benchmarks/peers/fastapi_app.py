"""The usual way to serve a Hugging Face classifier: FastAPI around a `transformers` pipeline.

It takes a model's folder, and prints its port. FastAPI runs the route `/threads` in a pool of
threads, and `/loop` on its event loop. People write both, and either may be the faster.
"""

import socket
import sys

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from transformers import pipeline

app, classify = FastAPI(), pipeline("text-classification", sys.argv[1], device="cpu")


class Request(BaseModel):
    instances: list[str]


@app.post("/threads")
def in_a_thread(request: Request) -> dict:
    return {"predictions": classify(request.instances)}


@app.post("/loop")
async def on_the_loop(request: Request) -> dict:
    return {"predictions": classify(request.instances)}


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
