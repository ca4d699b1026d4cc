"""The keyword engine on disk."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import tantivy
from tantivy import Occur, Query

from llmwiki.errors import DamagedDataError
from llmwiki.files import close_to_others
from llmwiki.index.keyword.engine import Clause, Document

_Filter = tuple[Occur, Query]

_WRITER_HEAP = 48_000_000
_WHOLES = 2**63  # Added to the id of a whole, which would otherwise be a passage's too.
_NO_OWNER = "!"
_FEW_IDS = 128  # Up to about this many, a query for each is quicker than a set query.


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise DamagedDataError(str(error)) from error
    except BaseException as error:
        # A Rust panic derives from BaseException, and its class cannot be imported.
        if type(error).__name__ == "PanicException":
            raise DamagedDataError(str(error)) from error
        raise


class TantivyEngine:
    @_translated()
    def __init__(self, folder: Path, create: bool) -> None:
        builder = tantivy.SchemaBuilder()
        # The fields are stored for `purge` alone.
        builder.add_unsigned_field("id", stored=True, indexed=True, fast=True)
        builder.add_unsigned_field("note", stored=True, indexed=True)
        builder.add_boolean_field("change", stored=True, indexed=True)
        builder.add_text_field("owner", stored=True, tokenizer_name="raw", index_option="basic")
        builder.add_text_field("passage", stored=True, tokenizer_name="whitespace")
        builder.add_text_field("whole", stored=True, tokenizer_name="whitespace", index_option="freq")
        self._schema, self._folder = builder.build(), folder
        self._writer: tantivy.IndexWriter | None = None
        self._searchers: dict[int, TantivySearcher] = {}  # The latest, by its commit.
        if create:
            folder.mkdir(0o700, exist_ok=True)
            tantivy.Index(self._schema, str(folder))
            close_to_others(folder)
        self._index = tantivy.Index.open(str(folder))
        self._index.config_reader("manual")

    @contextmanager
    def changing(self) -> Iterator[None]:
        try:
            yield
            if self._writer:
                with _translated():
                    self._writer.wait_merging_threads()
                self._remove_unused_files()
                close_to_others(self._folder)  # tantivy goes by the umask. Until now, the folder has kept others out.
        finally:
            self._writer = None

    @_translated()
    def add(self, note_id: int, documents: Iterable[Document]) -> None:
        writer = self._writing()
        for identity, owner, terms, is_whole, is_change in documents:
            document = tantivy.Document()
            document.add_unsigned("id", identity + _WHOLES if is_whole else identity)
            document.add_unsigned("note", note_id)
            document.add_text("whole" if is_whole else "passage", terms)
            document.add_text("owner", owner or _NO_OWNER)
            if is_change:
                document.add_boolean("change", True)
            writer.add_document(document)

    @_translated()
    def remove(self, note_id: int) -> None:
        self._writing().delete_documents_by_query(Query.term_query(self._schema, "note", note_id))

    @_translated()
    def purge(self) -> None:
        """Write anew each segment that has deleted documents, whose terms stay until it has no live one left.

        tantivy's Python binding cannot force a merge.
        """
        writer = self._writing()
        self._index.reload()
        searcher, segments = self._index.searcher(), self._meta()["segments"]
        hits = searcher.search(Query.all_query(), searcher.num_docs or 1, count=False).hits
        addresses = [address for _, address in hits if segments[address.segment_ord]["deletes"]]
        ids = searcher.fast_field_values("id", addresses)
        writer.delete_documents_by_query(Query.term_set_query(self._schema, "id", ids))
        for address in addresses:
            writer.add_document(searcher.doc(address))

    @_translated()
    def commit(self) -> int:
        if self._writer:
            self._writer.commit()
        return int(self._meta()["opstamp"])

    @_translated()
    def searcher(self, commit: int) -> "TantivySearcher | None":
        if commit not in self._searchers:
            self._index.reload()
            searcher = TantivySearcher(self._schema, self._index.searcher())
            self._searchers = {commit: searcher} if self._meta()["opstamp"] == commit else {}
        return self._searchers.get(commit)

    @_translated()
    def _remove_unused_files(self) -> None:
        """Remove the segments that tantivy leaves, because another process made them after this one opened it."""
        self._searchers = {}  # Windows keeps a file that is mapped, so this process lets go of the old segments.
        self._index.reload()
        used = {segment["segment_id"].replace("-", "") for segment in self._meta()["segments"]}
        for path in self._folder.glob("[0-9a-f]" * 32 + ".*"):
            if path.name.partition(".")[0] not in used:
                with suppress(PermissionError):  # Another process has it mapped, and a later update removes it.
                    path.unlink(missing_ok=True)

    def _meta(self) -> Any:
        return json.loads((self._folder / "meta.json").read_bytes())

    def _writing(self) -> tantivy.IndexWriter:
        self._writer = self._writer or self._index.writer(_WRITER_HEAP, num_threads=1)
        return self._writer


class TantivySearcher:
    def __init__(self, schema: tantivy.Schema, searcher: tantivy.Searcher, scope: Sequence[_Filter] = ()) -> None:
        self._schema, self._searcher, self._scope = schema, searcher, scope

    def narrowed(self, owners: Collection[str] | None, closed_notes: Collection[int]) -> "TantivySearcher":
        # Requiring the open owners skips the rest, where excluding the closed ones would first score them.
        scope = [] if owners is None else [self._among("owner", [owner or _NO_OWNER for owner in owners])]
        scope += [self._among("note", closed_notes, Occur.MustNot)] if closed_notes else []
        return TantivySearcher(self._schema, self._searcher, scope)

    def passages(self, clauses: Sequence[Clause], limit: int, within: Collection[int] | None) -> dict[int, float]:
        if within is None:
            return self._search("passage", clauses, limit, self._scope)
        return self._search("passage", clauses, limit, [self._among("id", within)]) if within and clauses else {}

    def changes(self, clauses: Sequence[Clause], limit: int) -> dict[int, float]:
        return self._search("passage", clauses, limit, [self._among("change", [True]), *self._scope])

    def wholes(self, clauses: Sequence[Clause], limit: int, notes: Collection[int]) -> dict[int, float]:
        return self._search("whole", clauses, limit, [self._among("note", notes)]) if notes else {}

    def frequency(self, term: str) -> int:
        try:
            return self._searcher.doc_freq("passage", term)
        except ValueError as error:  # Called too often to afford the context manager.
            raise DamagedDataError(str(error)) from error

    @_translated()
    def _search(
        self, field: str, clauses: Sequence[Clause], limit: int, filters: Sequence[_Filter]
    ) -> dict[int, float]:
        if not clauses:
            return {}
        query = Query.boolean_query([(Occur.Should, self._clause(field, clause)) for clause in clauses])
        query = Query.boolean_query([(Occur.Must, query), *filters]) if filters else query
        hits = self._searcher.search(query, min(limit, self._searcher.num_docs) or 1, count=False).hits
        keys = cast("list[int]", self._searcher.fast_field_values("id", [address for _, address in hits]))
        return {identity % _WHOLES: score for identity, (score, _) in zip(keys, hits, strict=True)}

    def _among(self, key: str, values: Collection[int] | Collection[str], occur: Occur = Occur.Must) -> _Filter:
        if len(values) > _FEW_IDS:
            query = Query.term_set_query(self._schema, key, list(values))
        else:
            query = Query.boolean_query([(Occur.Should, Query.term_query(self._schema, key, one)) for one in values])
        return occur, Query.const_score_query(query, 0.0)

    def _clause(self, field: str, clause: Clause) -> Query:
        if len(clause.terms) == 1:
            query = Query.term_query(self._schema, field, clause.terms[0], index_option="freq")
        else:
            query = Query.phrase_query(self._schema, field, list(clause.terms))
        return (Query.const_score_query if clause.is_flat else Query.boost_query)(query, clause.weight)
