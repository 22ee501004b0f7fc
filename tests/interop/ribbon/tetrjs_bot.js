// A tetr.js bot that joins a room and plays until it is migrated: tetrjs_bot.js ENDPOINT TOKEN
// tetr.js has the live service's addresses built in, so this runs only in a private network.
const assert = require("assert");
const os = require("os");

assert.deepStrictEqual(Object.keys(os.networkInterfaces()), ["lo"], "not in a private network");
const [endpoint, token] = process.argv.slice(2);
const answers = { ...require("./answers.json"), "/server/ribbon": { endpoint } };

async function answer(url) {
  const ending = Object.keys(answers).find((each) => url.endsWith(each));
  assert(ending, `no answer for ${url}`);
  return { json: async () => ({ success: true, ...answers[ending] }) };
}

const fetchPath = require.resolve("node-fetch");
require.cache[fetchPath] = { id: fetchPath, loaded: true, exports: answer };
const client = new (require("tetr.js").Client)();
const send = (command, data) => client.ws.send_packet({ id: client.ws.clientId, command, data });

// tetr.js has no game of its own, so the frames are made here, and it encodes them.
function play(frames) {
  send("replay", { listenID: "4001", frames, provisioned: 30 });
}

client.once("ready", () => {
  client.ws.on("raw", (command, message) => {
    if (command === "gmupdate") ["dropped", "kept"].forEach((text) => send("chat", text));
    if (command === "replay") play([{ frame: 0, type: "start", data: {} }]);
    if (command === "iges") play(message.data.map((data) => ({ frame: 30, type: "ige", data })));
    if (command === "migrated") send("chat", "migrated");
  });
  client.user.join("TEST");
});
client.login(token);
