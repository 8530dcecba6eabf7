-- One question of the calibration study.
CREATE TABLE questions (
    question_id VARCHAR,     -- Id of the question.
    category VARCHAR,        -- The kind of trap, or the category of the easy controls.
    question VARCHAR,        -- The text of the question.
    expected_answer VARCHAR, -- The right answer.
    tempting_answer VARCHAR, -- The wrong answer that the trap invites, where known.
    form VARCHAR,            -- For a generated question, the form that it was made from.
    is_control BOOLEAN,      -- Whether it is an easy control. Controls stay out of their set's figures.
    question_set VARCHAR,    -- `traps` for `calibration.questions`, or a name in `question_sets`, with which the id then starts.
    aliases VARCHAR[]        -- Other answers that count as right.
);
