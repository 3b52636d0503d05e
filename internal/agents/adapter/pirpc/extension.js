// Loaded into Pi and OMP by finis. It adds finis's MCP servers, and tells finis
// what the RPC protocol leaves out, as a status line that only finis reads.
import { readFileSync } from "node:fs";

const limits = /^retry-after|ratelimit/i;

export default function (pi) {
  // OMP has no such function, and finds the file by itself.
  if (pi.registerMcpServer) {
    const { mcpServers } = JSON.parse(readFileSync(new URL(".mcp.json", import.meta.url), "utf8"));
    for (const [name, server] of Object.entries(mcpServers)) {
      pi.registerMcpServer(name, { ...server, exposure: "direct" });
    }
  }

  const tell = (ctx, note) => ctx.ui.setStatus("finis", JSON.stringify(note));
  const prompts = (ctx) => ctx.sessionManager.getBranch().filter((e) => e.message?.role === "user");

  // A prompt gets its id when it is stored, which no event announces: OMP may
  // store it while the model call is under way.
  let earlier, timer;
  const mark = (ctx) => {
    const entry = earlier !== undefined && prompts(ctx)[earlier];
    if (entry) {
      forget();
      tell(ctx, { entry: entry.id, file: ctx.sessionManager.getSessionFile() });
    }
  };
  const forget = () => {
    earlier = undefined;
    clearInterval(timer);
  };
  pi.on("before_agent_start", (_, ctx) => {
    forget();
    earlier = prompts(ctx).length;
    timer = setInterval(mark, 20, ctx);
  });
  pi.on("message_start", (_, ctx) => mark(ctx));
  pi.on("turn_end", (_, ctx) => mark(ctx));
  pi.on("agent_end", forget);
  pi.on("session_shutdown", forget);

  // OMP's request for approval shortens the call's input, and does not say which call it is.
  const inputs = new Map();
  pi.on("tool_call", ({ toolCallId, input }) => void inputs.set(toolCallId, input));
  pi.on("tool_approval_requested", ({ toolCallId, toolName }, ctx) => {
    tell(ctx, { approval: { call: toolCallId, tool: toolName, input: inputs.get(toolCallId) } });
  });
  pi.on("turn_end", () => inputs.clear());

  // Only the headers tell a spent plan from a rate limit, and when it resets.
  pi.on("after_provider_response", ({ status, headers }, ctx) => {
    tell(ctx, { status, headers: Object.fromEntries(Object.entries(headers).filter(([name]) => limits.test(name))) });
  });
}
