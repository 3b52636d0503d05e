// Loaded into Pi by finis, unless the mode is full. Pi itself runs every tool unasked.

// A script's own calls come through here one by one.
const harmless = /^(read|grep|find|ls|tool_search|codemode|mcp__finis__\w+)$/;

export default function (pi) {
  pi.on("tool_call", async ({ toolName, input }, ctx) => {
    if (harmless.test(toolName)) return;
    const choice = await ctx.ui.select(`Allow tool: ${toolName}\n${JSON.stringify(input)}`, ["Allow", "Deny"]);
    if (choice !== "Allow") return { block: true, reason: "The user denied this." };
  });
}
