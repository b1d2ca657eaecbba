// A simulator program that shows a picture: move the paddle to catch the ball. Run it with Node.js.
const readline = require("node:readline");

let size, state = 1, ball, paddle;
const attributes = { paddleWidth: 1 };

function randomBelow(limit) {
  state = (state * 48271) % 2147483647;
  return state % limit;
}

// The picture's bytes follow the line, which says how many there are.
function show(fields) {
  const picture = Buffer.alloc(size * size);
  picture[ball.row * size + ball.column] = 255;
  picture[(size - 1) * size + paddle] = 128;
  const line = JSON.stringify({ observation: "binary", bytes: picture.length, ...fields });
  process.stdout.write(Buffer.concat([Buffer.from(line + "\n"), picture]));
}

const handlers = {
  start({ kwargs }) {
    size = kwargs.size ?? 5;
    const observationSpace = { type: "Box", shape: [size, size], low: 0, high: 255, dtype: "uint8" };
    const actionSpace = { type: "Discrete", n: 3, start: -1 };
    console.log(JSON.stringify({ observationSpace, actionSpace, attributes }));
  },
  reset({ seed }) {
    if (seed !== undefined) state = (seed % 2147483646) + 1;
    ball = { row: 0, column: randomBelow(size) };
    paddle = Math.floor(size / 2);
    show({});
  },
  step({ action }) {
    paddle = Math.min(size - 1, Math.max(0, paddle + action));
    const terminated = ++ball.row === size - 1;
    const caught = terminated && Math.abs(ball.column - paddle) <= attributes.paddleWidth / 2;
    show({ reward: Number(caught), terminated });
  },
};

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const request = JSON.parse(line);
  Object.assign(attributes, request.set);
  handlers[request.type](request);
});
