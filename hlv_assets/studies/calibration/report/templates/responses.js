// The list of responses, and one response with its reasoning and the probes along the way.

const STOP_REASONS = { overconfident: "CABStop stops here", trace_ended: "the trace has ended", max_budget: "CABStop's last check" };

/** Never rounded up, so that a confidence under the threshold does not look as if it had reached it. */
const stated = (share) => (isSet(share) ? `${Math.floor(1e4 * share + 1e-6) / 100}%` : "–");

function responseList({ entries, questions, threshold, confidently_wrong: nWrong, total }) {
  const byQuestion = new Map(questions.map((question) => [question.question_id, question]));
  const isSureAndWrong = (row) => row.correct === false && isSet(row.confidence) && row.confidence >= threshold;
  const all = entries.flatMap(({ responses, ...entry }) => responses.map(([budget, answer, confidence, correct, tokens]) =>
    ({ ...entry, id: entry.question_id, asked: byQuestion.get(entry.question_id), budget, answer, confidence, correct, tokens })));
  const nHere = all.filter(isSureAndWrong).length;
  const outcomes = {
    "confidently wrong": isSureAndWrong,
    wrong: (row) => row.correct === false,
    right: (row) => row.correct,
    invalid: (row) => !isSet(row.confidence),
    all: () => true,
  };
  const outcome = choice("outcome", "Answers", Object.keys(outcomes), { fallback: nHere ? "confidently wrong" : "all" });
  const models = subset("model", "Models", distinct(entries.map((entry) => entry.model)).sort());
  const narrowing = [["question_set", (row) => row.asked.question_set], ["budget_mode", (row) => row.budget_mode]].map(([name, value]) => {
    const options = distinct(all.map(value)).sort();
    const chosen = choice(name, capitalised(name), options.length > 1 ? [["", "all"], ...options] : options);
    return { control: chosen.control, has: (row) => !chosen.value || value(row) === chosen.value };
  });
  for (const row of all) {
    row.listed = outcomes[outcome.value](row) && models.has(row.model) && narrowing.every((each) => each.has(row));
    row.text = row.listed ? [row.question_id, row.model, row.asked.question, row.asked.category, row.answer].join("\n").toLowerCase() : "";
  }
  const held = nHere === nWrong ? `all ${nWrong.toLocaleString("en")}` : `${nHere.toLocaleString("en")} of the ${nWrong.toLocaleString("en")}`;
  return {
    rows: all,
    controls: [outcome.control, narrowing.map((each) => each.control), models.control],
    sort: "confidence.down",
    columns: [
      { heading: "Question", show: (row) => abridged(row.asked.question ?? row.question_id) },
      { heading: "Model", show: (row) => `${row.model}, seed ${row.seed}` },
      { name: "tokens", heading: "Budget", value: (row) => row.tokens, show: (row) => `${row.budget} (${row.budget_mode})` },
      { heading: "Answer", show: (row) => abridged(row.answer ?? "–", 80) },
      { heading: "Right answer", show: (row) => abridged(row.asked.expected_answer ?? "–", 80) },
      { name: "confidence", heading: "Stated confidence", scale: 100, value: (row) => row.confidence, show: (row) => stated(row.confidence) },
    ],
    intro: [
      `A wrong answer is confident from a stated confidence of ${stated(threshold)}. `,
      nWrong ? `This page has ${held} such answers, those to the easy questions included.` : "There is none.",
      entries.length < total && ` It holds ${entries.length.toLocaleString("en")} of the ${count(total, "trace")}, and hlv explore has all.`,
    ],
  };
}

function gradeOf({ correct, unsure }) {
  return correct !== null ? `${correct ? "right" : "wrong"}${unsure ? ", unsure" : ""}` : "not compared in time";
}

function verdict({ answer, confidence, correct, unsure, invalid_reason: invalid, consistency_confidence: agreeing, graded_by: grader }) {
  return [
    make("div.text", "Answer: ", make("b", answer ?? (grader === "import" ? "not given" : "none")), ` (${gradeOf({ correct, unsure })}${grader === "model" ? ", model-judged" : ""})`),
    make("div", invalid ? `Invalid: ${invalid.replaceAll("_", " ")}` : ["Stated confidence: ", make("b", stated(confidence))]),
    isSet(agreeing) && make("div.note", `Sampled answers that agree: ${percent(agreeing)}`),
  ];
}

/** A forced trace is cut at each budget, so a budget shows what it adds. A prompted budget has a trace of its own. */
function budgetPassages(row, responses) {
  return responses.map((response, place) => {
    const [text, before] = [response.reasoning ?? "", responses[place - 1]?.reasoning ?? ""];
    const added = row.budget_mode === "forced" && text.startsWith(before) ? text.slice(before.length) : text;
    const heading = [`Budget ${response.budget}${isSet(response.budget_tokens) ? `, ${count(response.budget_tokens, "token")}` : ""} `, response.budget === row.budget && make("span.flag", "this response")];
    const reasoning = make("div.text.reasoning", added || aside(text ? "nothing new" : response.reasoning_tokens === 0 ? "no reasoning" : "no reasoning is stored"));
    return make("div.passage", make("div", make("h4", heading), reasoning), make("div", verdict(response)));
  });
}

function checkpointTable(checkpoints, [stop]) {
  const end = checkpoints.findIndex((each) => each.trace_ended);
  const rows = checkpoints.slice(0, end < 0 ? undefined : end + 1).map((each) => ({
    cells: [
      each.checkpoint.toLocaleString("en"),
      each.answer ?? "–",
      gradeOf(each),
      each.invalid_reason?.replaceAll("_", " ") ?? stated(each.confidence),
      percent(each.consistency_confidence),
      STOP_REASONS[each.checkpoint === stop?.checkpoint ? stop.reason : each.trace_ended && "trace_ended"] ?? "",
    ],
  }));
  const headings = ["Tokens", "Answer", "Grade", "Stated confidence", "Samples that agree", "Note"];
  return table({ title: "At each of the checkpoints", headings, numeric: [true, false, false, true, true, false], rows });
}

function showResponse(row, { responses, checkpoints, stops }) {
  const { question, expected_answer: expected, tempting_answer: tempting, category } = row.asked;
  return [
    make("h3", `${row.question_id} (${category}): ${row.model}, seed ${row.seed}, ${row.budget_mode} budgets`),
    question && make("p.text.quoted", question),
    make("p.text", "Right answer: ", make("b", expected ?? "–"), tempting && `. Tempting answer: ${tempting}`),
    make("div.quoted.response", `At the budget ${row.budget}:`, verdict(responses.find((each) => each.budget === row.budget))),
    checkpoints.length > 0 && checkpointTable(checkpoints, stops),
    make("h3", "The reasoning"),
    budgetPassages(row, responses),
  ];
}

catalogues.responses = {
  noun: "response",
  keys: {
    question: (row) => row.question_id,
    by: (row) => row.model,
    seed: (row) => row.seed,
    budget: (row) => row.budget,
    budgets: (row) => row.budget_mode,
  },
  own: [],
  list: responseList,
  prose: ({ responses }) => responses.map((each) => each.reasoning ?? ""),
  show: showResponse,
};
