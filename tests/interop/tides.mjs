// An agent that knows nothing of Locum. Usage: node tides.mjs PORT
import { AgentCard, Message } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, agentCardHandler, jsonRpcHandler } from "@a2a-js/sdk/server/express";
import express from "express";

const port = Number(process.argv[2]);
const card = AgentCard.fromJSON({
  name: "Tides",
  description: "Tide tables.",
  version: "1.0.0",
  supportedInterfaces: [{ url: `http://127.0.0.1:${port}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [{
    id: "high-tide",
    name: "High tide",
    description: "When the tide is high or low at a harbour.",
    tags: ["sea"],
    examples: ["when is high tide in Dover?", "tide times for Brest", "is the tide going out at Cork"],
  }],
});
const executor = {
  async execute(context, bus) {
    const said = context.userMessage.parts.map((part) => part.content.value).join("|");
    const parts = [{ text: `High tide is at noon. You said: ${said}` }];
    bus.publish(AgentEvent.message(Message.fromJSON({ messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts })));
    bus.finished();
  },
  async cancelTask() {},
};
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
express()
  .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
  .use("/rpc", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
  .listen(port, "127.0.0.1");
