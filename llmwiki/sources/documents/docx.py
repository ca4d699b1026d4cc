"""A Word document, by way of HTML."""

from io import BytesIO
from zipfile import ZipFile

import mammoth

from llmwiki import limits
from llmwiki.sources.documents import Document, UnreadableDocumentError, html

_OLE = b"\xd0\xcf\x11\xe0"  # The container of both an encrypted document and a .doc.


def read(content: bytes) -> Document:
    if content.startswith(_OLE):
        raise UnreadableDocumentError("encrypted, or in Word's old format; save it as .docx without a password")
    with ZipFile(BytesIO(content)) as archive:
        unpacked = sum(part.file_size for part in archive.infolist() if part.filename.endswith((".xml", ".rels")))
    if unpacked > limits.UNPACK_BYTES:
        raise UnreadableDocumentError(f"unpacks to over {limits.UNPACK_BYTES // 2**20} MiB; split it")
    converted = mammoth.convert_to_html(
        BytesIO(content),
        style_map="p[style-name='Title'] => h1:fresh",
        include_embedded_style_map=False,
        convert_image=mammoth.images.img_element(lambda _: {}),
    )
    return html.from_markup(converted.value)
