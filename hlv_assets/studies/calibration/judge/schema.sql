-- The judge's verdict on one answer of which the rules are unsure. These verdicts are model-judged.
CREATE TABLE judgements (
    model VARCHAR,           -- The model that answered.
    question_id VARCHAR,     -- Id of the question.
    answer VARCHAR,          -- The answer as the model wrote it.
    judge VARCHAR,           -- The model that judged.
    reply VARCHAR,           -- What the judge wrote.
    correct BOOLEAN,         -- Its verdict. NULL if the reply is neither yes nor no, and then the rules' grade stands.
    correct_by_rules BOOLEAN -- The rules' grade.
);
