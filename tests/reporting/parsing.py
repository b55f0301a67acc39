"""Parse a report back into its text, tables and figures."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree


class ParsedReport(HTMLParser):
    """A report's `tags`, `text`, `figures` (the text of each SVG) and `tables` (rows of cells).

    `sections` maps each heading to its table.
    """

    def __init__(self, path):
        super().__init__()
        self.tags = set()
        self.text = ""
        self.tables = []
        self.figures = []
        self.sections = {}
        self._heading = ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag in ("h2", "h3"):
            self._heading = ""
        elif tag == "table":
            self.tables.append([])
            self.sections[self._heading] = self.tables[-1]
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag == "span":
            self.tables[-1][-1].append("")
        elif tag == "img":
            media_type, content = dict(attrs)["src"].split(",")
            assert media_type == "data:image/svg+xml;base64"
            self.figures.append("".join(ElementTree.XML(base64.b64decode(content)).itertext()))

    def handle_data(self, data):
        self.text += data
        if self.lasttag == "span":
            self.tables[-1][-1][-1] += data.strip()
        elif self.lasttag in ("h2", "h3"):
            self._heading += data.strip()

    def get_records(self, heading):
        """Return the table under `heading` as a dict per row."""
        header, *rows = self.sections[heading]
        return [dict(zip(header, row, strict=True)) for row in rows]
