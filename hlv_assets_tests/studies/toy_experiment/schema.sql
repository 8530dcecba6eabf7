-- The title that a reader gives one trace.
CREATE TABLE titles (
    model VARCHAR, -- The reader.
    cot_source VARCHAR, -- The source of the trace.
    uid VARCHAR, -- The item.
    title VARCHAR -- What the reader wrote.
);
