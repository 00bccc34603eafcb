// Commands that hold a conversation with the agent, and make its behaviour the expectation.
import * as path from "node:path";
import * as vscode from "vscode";
import type { Conversation, Question } from "../protocol";
import type { Server } from "../server";
import { showError, withoutIcons, withoutLinks } from "../text";
import {
  activeFile,
  activeProject,
  answer,
  type Commands,
  onActiveFile,
  onSelectedCases,
  selectedCases,
} from "./steps";

let transcript: vscode.OutputChannel | undefined;

export function registerTranscript(server: Server): vscode.Disposable {
  transcript = vscode.window.createOutputChannel("Evalset Conversation", "plaintext");
  server.on("transcript", ({ text }) => transcript?.appendLine(text));
  return vscode.Disposable.from(transcript);
}

function waitingFor<T>(title: string, work: Promise<T>): Thenable<T> {
  const location = vscode.ProgressLocation.Window;
  return vscode.window.withProgress({ location, title }, () => work);
}

/** Gives up the turn if the user cancels, but not the turns before it. */
function say(server: Server, last: Conversation, message: string): Thenable<Conversation> {
  const command = last.question ? "recordAnswer" : "recordSay";
  const options = {
    location: vscode.ProgressLocation.Notification,
    title: "The agent is answering",
    cancellable: true,
  };
  return vscode.window.withProgress(options, (_, token) =>
    Promise.race([
      server.ask(command, { recordingId: last.recordingId, message }),
      new Promise<Conversation>((resolve) => {
        token.onCancellationRequested(() => resolve({ ...last, listening: false, question: null }));
      }),
    ]),
  );
}

/** The harmless choice comes first and is what Escape means, so no stray key has an effect. */
async function answerTo(question: Question): Promise<string> {
  const harmless = question.choices.at(-1)?.answer ?? "";
  const own = { label: "Type its result…", answer: "" };
  const choices = [...(question.typed ? [own] : []), ...[...question.choices].reverse()];
  const options = { title: withoutIcons(question.text), ignoreFocusOut: true };
  const chosen = await vscode.window.showQuickPick(choices, options);
  if (chosen !== own) {
    return chosen?.answer ?? harmless;
  }
  const prompt = withoutLinks(`${question.text} Type it as JSON.`);
  return (await vscode.window.showInputBox({ prompt, ignoreFocusOut: true })) || answerTo(question);
}

async function wantsSaving(question: string): Promise<boolean> {
  const discard = { title: "Discard" };
  // Escape must not lose a conversation that was paid for.
  const save = { title: "Save", isCloseAffordance: true };
  const chosen = await vscode.window.showWarningMessage(question, { modal: true }, save, discard);
  return chosen !== discard;
}

async function converse(server: Server, start: object): Promise<void> {
  transcript?.clear();
  transcript?.show(true);
  let state = await waitingFor(
    "Starting the agent",
    server.ask("recordStart", { ...start, asks: true }),
  );
  let message: string | undefined;
  while (state.listening) {
    message = await vscode.window.showInputBox({
      prompt: `Message ${String(state.turns + 1)} to the agent. Leave it empty to save the case.`,
      ignoreFocusOut: true,
    });
    if (!message?.trim()) {
      break;
    }
    state = await say(server, state, message);
    while (state.question) {
      state = await say(server, state, await answerTo(state.question));
    }
  }
  const held = { recordingId: state.recordingId };
  const isAsked = message !== undefined && !message.trim();
  if (state.turns > 0 && (isAsked || (await wantsSaving("Save the finished turns as a case?")))) {
    return save(server, held);
  }
  await server.ask("recordDiscard", held);
}

async function save(server: Server, held: object): Promise<void> {
  try {
    await waitingFor("Saving the case", server.ask("recordSave", held));
  } catch (error) {
    const choice = await showError(error, "Try Again", "Discard");
    if (choice === "Try Again") {
      return save(server, held);
    }
    if (choice) {
      await server.ask("recordDiscard", held);
    }
  }
}

async function record(server: Server): Promise<void> {
  return converse(server, { uri: (await activeFile(server)).uri });
}

async function continueCase(server: Server): Promise<void> {
  const file = await activeFile(server);
  return converse(server, { uri: file.uri, caseId: selectedCases(file)[0].id });
}

async function recordSession(server: Server): Promise<unknown> {
  const { uri } = await activeFile(server);
  const options = { title: "Choose a saved ADK session", filters: { JSON: ["json"] } };
  const session = (await answer(vscode.window.showOpenDialog(options)))[0]?.fsPath ?? "";
  const value = path.basename(session).split(".")[0];
  const name = await answer(vscode.window.showInputBox({ prompt: "Name the new case.", value }));
  const first = await answer(
    vscode.window.showInputBox({
      prompt: "Start from which turn? Earlier ones become history, and cost no model calls.",
      value: "1",
      validateInput: (text) => (/^[1-9]\d*$/.test(text) ? null : "Give a number from 1."),
    }),
  );
  return server.ask("recordSession", { uri, session, name, fromTurn: Number(first) });
}

export const recordCommands: Commands = {
  init: async (server) => server.ask("init", { uri: await activeProject() }),
  record,
  continueCase,
  recordSession,
  accept: onActiveFile("accept"),
  acceptCase: onSelectedCases("accept"),
};
