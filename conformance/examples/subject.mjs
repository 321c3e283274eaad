// A subject in JavaScript: a strided copy with no front end, which takes each case's `region`.
//
//   setitem-conformance run --subject-command 'node conformance/examples/subject.mjs'
import { createInterface } from "node:readline";

const WIDTHS = { uint8: 1, int16: 2, int32: 4, float32: 4, int64: 8, float64: 8 };
const HELLO = {
  protocol: 1,
  name: "strided copy",
  dtypes: Object.keys(WIDTHS),
  max_rank: 16,
  features: ["region", "strides", "negative_strides", "aliasing"],
};

// The position of every element, in row-major order.
function positions({ shape, strides, offset }) {
  const along = (found, extent, axis) =>
    found.flatMap((start) => Array.from({ length: extent }, (_, k) => start + k * Number(strides[axis])));
  return shape.reduce(along, [Number(offset)]);
}

function answer(request) {
  const width = WIDTHS[request.dtype];
  const memory = Buffer.from(request.memory, "hex");
  // This kernel's way to read the value as it was before the call is to copy it.
  const value = request.value_in_x ? Buffer.from(memory) : Buffer.from(request.value_memory, "hex");
  const sources = positions(request.region.source);
  positions(request.region.destination).forEach((to, k) => {
    value.copy(memory, to * width, sources[k] * width, (sources[k] + 1) * width);
  });
  return { id: request.id, memory: memory.toString("hex") };
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  console.log(JSON.stringify("protocol" in request ? HELLO : answer(request)));
}
