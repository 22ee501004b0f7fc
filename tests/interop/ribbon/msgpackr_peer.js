// Packs values, or unpacks packets, in order, with one instance of the real msgpackr.
const { Packr } = require("msgpackr");

const { options, values, packets, stream } = JSON.parse(require("fs").readFileSync(0, "utf8"));
const packr = new Packr(options);
const unhex = (hex) => Buffer.from(hex, "hex");
const tellMaps = (key, value) => (value instanceof Map ? { Map: [...value] } : value);

let result;
if (values) result = values.map((value) => packr.pack(value).toString("hex"));
else if (stream) result = packr.unpackMultiple(unhex(packets.join("")));
else result = packets.map((packet) => packr.unpack(unhex(packet)));
console.log(JSON.stringify(result, tellMaps));
