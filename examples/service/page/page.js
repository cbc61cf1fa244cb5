// Whatever the service sends goes into the page as text, never as markup.
const $ = id => document.getElementById(id);
let following, rows;

// The token comes in the link's fragment, and is kept out of the history.
function takeToken() {
  if (location.hash) sessionStorage.token = location.hash.slice(1);
  history.replaceState(null, "", "/");
}

async function call(method, path, signal) {
  const response = await fetch(path, { method, signal, headers: { Authorization: "Bearer " + sessionStorage.token } });
  if (response.status === 401) throw new Error("Open this page with #TOKEN at the end of its address.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function show({ kind, text, address }) {
  if (kind === "status" || kind === "end") {
    $("status").textContent = text;
    $("approve").disabled = text !== "waiting for approval";
    $("cancel").disabled = kind === "end";
  } else if (kind === "progress") {
    if (!rows.has(address)) {
      const row = $("progress").insertRow();
      row.insertCell().textContent = address;
      rows.set(address, row.insertCell());
    }
    rows.get(address).textContent = text;
  } else {
    $({ plan: "plan", problem: "problems", output: "outputs" }[kind]).append(text + "\n");
  }
}

async function follow() {
  following?.abort();
  const { signal } = following = new AbortController();
  rows = new Map();
  for (const id of ["status", "problems", "progress", "outputs", "plan"]) $(id).replaceChildren();
  $("approve").disabled = $("cancel").disabled = true;
  if (!$("runs").value) return;

  const response = await call("GET", `/runs/${$("runs").value}/events`, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done && !signal.aborted;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) show(JSON.parse(line));
  }
}

function addRun({ run_id }) {
  $("runs").prepend(new Option(run_id, run_id));
  $("runs").value = run_id;
}

const reporting = action => async () => {
  $("notice").textContent = "";
  try {
    await action();
  } catch (error) {
    if (error instanceof TypeError) $("notice").textContent = "The service does not answer. An apply goes on without it: start it again, and reload.";
    else if (error.name !== "AbortError") $("notice").textContent = error.message;
  }
};

const load = onhashchange = reporting(async () => {
  takeToken();
  const runs = await (await call("GET", "/runs")).json();
  $("runs").replaceChildren();
  runs.forEach(addRun);
  await follow();
});
$("runs").onchange = reporting(follow);
$("start").onclick = reporting(async () => {
  addRun(await (await call("POST", "/runs")).json());
  await follow();
});
for (const verb of ["approve", "cancel"]) {
  $(verb).onclick = reporting(() => call("POST", `/runs/${$("runs").value}/${verb}`));
}
load();
