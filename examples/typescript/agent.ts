// A TypeScript agent whose calls a signer records, with the person who allowed or refused each.
//
//   npm install
//   export SIGNER=http://127.0.0.1:7070/audit TENBRI_TOKEN=...   # a token with --approver 'person:*'
//   tenbri hooks install "$SIGNER" --print > hooks.json
//   npm start -- "Refund charge ch_1 in full"

import { userInfo } from "node:os";
import { createInterface } from "node:readline";
import { type CanUseTool, createSdkMcpServer, query, tool } from "@anthropic-ai/claude-agent-sdk";
import { z } from "zod";

const decisions = `${process.env.SIGNER!.replace(/[^/]+$/, "v1/streams/$&")}/hooks/decisions`;
const terminal = createInterface({ input: process.stdin });
const answers = terminal[Symbol.asyncIterator]();

const canUseTool: CanUseTool = async (name, input, { toolUseID }) => {
  console.log(`Allow ${name} ${JSON.stringify(input)}? [y/N]`);
  const allowed = (await answers.next()).value === "y";
  const reply = await fetch(decisions, {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.TENBRI_TOKEN}` },
    body: JSON.stringify({
      tool_use_id: toolUseID,
      tool_input: input,
      decision: allowed ? "allow" : "deny",
      by: `person:${userInfo().username}`,
    }),
  }).catch((error) => new Response(String(error), { status: 503 }));
  if (!reply.ok) {
    const message = `Denied, as the answer was not recorded: ${await reply.text()}`;
    console.error(message);
    return { behavior: "deny", message };
  }
  return allowed ? { behavior: "allow", updatedInput: input } : { behavior: "deny", message: "No." };
};

const refund = tool("issue_refund", "Refund a charge", { charge: z.string() }, async ({ charge }) => {
  console.log(`Refunded ${charge}`);
  return { content: [{ type: "text", text: "Refunded." }] };
});

const options = {
  settings: "hooks.json",
  mcpServers: { billing: createSdkMcpServer({ name: "billing", tools: [refund] }) },
  permissionMode: "default" as const,
  canUseTool,
};
for await (const message of query({ prompt: process.argv[2], options })) {
  if (message.type === "result" && message.subtype === "success") console.log(message.result);
}
terminal.close();
