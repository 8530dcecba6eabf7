"""What a report holds, read without a browser."""

import base64
import gzip
import json
from collections import Counter
from html.parser import HTMLParser


class Contents(HTMLParser):
    """`text` has all that a reader can come to see of the findings, figures and tables."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.attributes, self.scripts, self.documents = html, Counter(), [], [], {}
        self._words, self._open = [], None
        self.feed(html)
        topics = [self.documents[topic["document"]] for topic in self.index["topics"] if self.documents]
        self.charts, self.tables = ([each for topic in topics for each in topic[kind]] for kind in ("charts", "tables"))
        self._words += [topic["text"] for topic in topics]
        self._words += [chart[part] for chart in self.charts for part in ("title", "caption", "note")]
        for table in self.tables:
            self._words += [table["title"], table["note"], *(cell for row in table["rows"] for cell in row["cells"])]
        self.text = " ".join(self._words)

    def topic(self, name, **choices):
        """The first topic of this name that suits the choices."""
        topics = (topic for topic in self.index["topics"] if topic["name"] == name)
        topic = next(each for each in topics if all(choices.get(k, v) == v for k, v in each["when"].items()))
        return self.documents[topic["document"]]

    def handle_starttag(self, tag, attrs):
        self.tags[tag] += 1
        self.attributes += attrs
        self._open = dict(attrs).get("id", "") if tag in ("script", "style") else None

    def handle_endtag(self, tag):
        self._open = None

    def handle_data(self, data):
        if self._open is None:
            self._words.append(data)
        elif self._open == "contents":
            self.index = json.loads(data)
        elif self._open:
            self.documents[self._open.removeprefix("document-")] = json.loads(gzip.decompress(base64.b64decode(data)))
        else:
            self.scripts.append(data)
