// Ask an agent twice, whole and streamed. Usage: TOKEN=... node caller.mjs URL TEXT
import { SendMessageRequest, StreamResponse, Task } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

const [url, text] = process.argv.slice(2);
const client = await new ClientFactory().createFromUrl(url);
const options = { serviceParameters: { Authorization: `Bearer ${process.env.TOKEN}` } };
const request = () => SendMessageRequest.fromJSON({ message: { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }] } });
const events = [];
for await (const event of client.sendMessageStream(request(), options)) events.push(StreamResponse.toJSON(event));
console.log(JSON.stringify({ task: Task.toJSON(await client.sendMessage(request(), options)), events }));
