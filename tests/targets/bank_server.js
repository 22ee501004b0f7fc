// It logs an uncaught exception and goes on: bank_server.js PORT [--correct]
const net = require("node:net");

process.on("uncaughtException", (error) => console.log("caught:", error));

function answer(line) {
  const amount = /"n":(-?\d+)/.exec(line)?.[1];
  if (amount < 0 && !process.argv.includes("--correct")) [][amount].gold = 0;
  return '{"type":"ok","gold":5}\n';
}

net
  .createServer((client) => {
    let rest = "";
    client.on("data", (data) => {
      const lines = (rest + data).split("\n");
      rest = lines.pop();
      for (const line of lines) client.write(answer(line));
    });
  })
  .listen(Number(process.argv[2]), "127.0.0.1");
