// llmwiki as an OpenClaw plugin. It follows OpenClaw's documentation, and has not been run in OpenClaw.
// `llmwiki hook` calls before_turn for a prompt, and after_turn for a stop.
//
// List this file under `openclaw.extensions` in a package.json, beside an openclaw.plugin.json that holds
// {"id": "llmwiki", "configSchema": {"type": "object", "additionalProperties": false}}.
// Set `plugins.entries.llmwiki.hooks.allowConversationAccess` to true, or the hooks silently do nothing.
import { execFile } from "node:child_process";

function hook(name, context, fields) {
  // Another session's words, or the system's, are not the user's.
  if (["inter_session", "internal_system"].includes(context?.inputProvenance?.kind)) return undefined;
  return new Promise((resolve) => {
    const child = execFile("llmwiki", ["hook", "--host", "openclaw"], (error, output) =>
      resolve(error || !output ? undefined : JSON.parse(output).hookSpecificOutput.additionalContext),
    );
    child.stdin.on("error", () => {}); // A failure of memory must not stop the agent.
    const session = { session_id: context?.sessionId ?? context?.sessionKey, cwd: context?.workspaceDir };
    child.stdin.end(JSON.stringify({ hook_event_name: name, ...session, ...fields }));
  });
}

function textOf(content = "") {
  return typeof content === "string" ? content : content.flatMap((block) => block.text ?? []).join("\n");
}

export default {
  id: "llmwiki",
  register(api) {
    api.on("before_prompt_build", async ({ prompt, currentUserMessage }, context) => ({
      // `prompt` may hold the rebuilt history as well.
      prependContext: await hook("UserPromptSubmit", context, { prompt: currentUserMessage ?? prompt }),
    }));
    api.on("agent_end", async ({ messages, success }, context) => {
      const answer = messages.findLast((message) => message.role === "assistant");
      if (success) await hook("Stop", context, { last_assistant_message: textOf(answer?.content) });
    });
  },
};
