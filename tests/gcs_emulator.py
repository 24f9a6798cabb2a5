"""Runs gcp-storage-emulator with the condition on uploads that it lacks.

Google answers 412 if `ifGenerationMatch` is not the object's generation, which is 0 for no object.
A bucket whose name ends in "-lax" ignores the condition, as the emulator itself does.
"""

import socketserver
from http import HTTPStatus

from gcp_storage_emulator import __main__ as command
from gcp_storage_emulator.exceptions import NotFound
from gcp_storage_emulator.handlers import objects

upload = objects._multipart_upload


def conditional_upload(request, response, storage):
    bucket, wanted = request.params["bucket_name"], request.query.get("ifGenerationMatch")
    try:
        generation = storage.get_file_obj(bucket, request.data["meta"]["name"])["generation"]
    except NotFound:
        generation = "0"
    if wanted and wanted != [generation] and not bucket.endswith("-lax"):
        response.status = HTTPStatus.PRECONDITION_FAILED
    else:
        upload(request, response, storage)


if __name__ == "__main__":
    objects._multipart_upload = conditional_upload
    # It answers one request at a time, and would drop the sixth that waits.
    socketserver.TCPServer.request_queue_size = 128
    command.main()
