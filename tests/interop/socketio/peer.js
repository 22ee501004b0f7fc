// A shop on npm's socket.io, with its default options. peer.py is the same shop in Python.
//   node peer.js server PORT [PING_MS]
//   node peer.js client URL [TRANSPORT]     prints what it was answered, as JSON
// With STORED=N in its environment, the client waits until so many uploads have come back.
const [role, where, option] = process.argv.slice(2);

function serve() {
  const http = require("http").createServer();
  const io = require("socket.io")(http, option ? { pingInterval: Number(option) } : {});
  const answer = (socket, event, handler) =>
    socket.on(event, (...args) => {
      const reply = args.pop();
      if (typeof reply === "function") reply(handler(...args));
    });
  io.on("connection", (socket) => {
    socket.emit("welcome", { you: socket.id, coins: 5 });
    answer(socket, "whoami", (id) => id === socket.id);
    answer(socket, "buy", (order) => {
      if (order?.count < 0) process.abort(); // the planted bug
      return { bought: order?.count };
    });
    socket.on("upload", (...files) => socket.emit("stored", ...files));
  });
  io.of("/chat").on("connection", (socket) => answer(socket, "say", (text) => text));
  http.listen(where, "127.0.0.1", () => console.log(`port ${http.address().port}`));
}

async function shop() {
  const { Manager } = require("socket.io-client");
  const manager = new Manager(where, option ? { transports: [option] } : {});
  const socket = manager.socket("/", { auth: { token: "hunter2-hunter2" } });
  const heard = { stored: [] };
  const hex = (file) => (Buffer.isBuffer(file) ? file.toString("hex") : file);
  socket.on("stored", (...files) => heard.stored.push(files.map(hex)));
  const welcome = await new Promise((resolve) => socket.once("welcome", resolve));
  heard.coins = welcome.coins;
  heard.early = await socket.emitWithAck("buy", { count: 1 });
  const engine = manager.engine;
  if (!option && engine.transport.name === "polling") {
    await new Promise((resolve) => engine.once("upgrade", resolve));
  }
  socket.emit("upload", "first", Buffer.from([1, 2]), Buffer.from([30, 255]));
  socket.emit("upload", "second", Buffer.from([3]));
  heard.known = await socket.emitWithAck("whoami", welcome.you);
  const chat = manager.socket("/chat");
  heard.said = await chat.emitWithAck("say", "héllo");
  heard.late = await socket.emitWithAck("buy", { count: 2 });
  while (heard.stored.length < process.env.STORED) {
    await new Promise((resolve) => socket.once("stored", resolve));
  }
  heard.transport = engine.transport.name;
  console.log(JSON.stringify(heard));
  chat.close();
  socket.close();
}

role === "server" ? serve() : shop();
