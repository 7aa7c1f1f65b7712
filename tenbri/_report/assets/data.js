// Reading the blocks that packing.py wrote.

const BLOCK_CALLS = Number($("#data").dataset.blockCalls);
const [ABSENT, IN_ROW] = [0, ""];
const streamNames = new Map($$(".stream").map(({ dataset }) => [dataset.stream, dataset.name]));

const calls = [];
const sessions = new Map();

function unpack(block) {
  const text = atob(block.textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const packed = new Response(bytes).body;
  return new Response(packed.pipeThrough(new DecompressionStream("deflate"))).json();
}

async function loadCalls() {
  for (const columns of await Promise.all($$("#data .rows").map(unpack))) {
    const names = Object.keys(columns);
    for (let at = 0; at < columns.seq.length; at++) {
      const call = { number: calls.length, words: null };
      for (const name of names) call[name] = columns[name][at];
      call.stream = streamNames.get(call.stream);
      calls.push(call);
      if (call.session) {
        if (!sessions.has(call.session)) sessions.set(call.session, []);
        sessions.get(call.session).push(call);
      }
    }
  }
}

// The entries of a call, and what the schema has against them.
async function storyOf(call) {
  const block = $$("#data .stories")[Math.floor(call.number / BLOCK_CALLS)];
  const { lengths, members, violations } = await unpack(block);
  const place = call.number % BLOCK_CALLS;
  const first = lengths.slice(0, place).reduce((sum, length) => sum + length, 0);
  const inRow = { id: call.id, intent: call.id, ts: call.time };
  const entries = Array.from({ length: lengths[place] }, (_, at) => {
    const entry = {};
    for (const [name, column] of Object.entries(members)) {
      const value = column[first + at];
      if (value !== ABSENT) entry[name] = value === IN_ROW ? inRow[name] : value;
    }
    return entry;
  });
  return { entries, violations: violations[place] };
}

// When the first of these calls began, and for how many milliseconds they went on.
function spanOf(some) {
  let [start, end] = [Infinity, -Infinity];
  for (const call of some) {
    const began = Date.parse(call.time);
    start = Math.min(start, began);
    end = Math.max(end, began + Math.max(call.duration, 0));
  }
  return { start, length: end - start };
}
