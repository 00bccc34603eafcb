// Commands about the project's agents and their tools.
import * as vscode from "vscode";
import { activeProject, type Commands } from "./steps";

function reportOnProject(name: "coverage" | "inspectAgent"): Commands[string] {
  return async (server, fromLens) => {
    const argument = fromLens ?? { uri: await activeProject() };
    const report = await server.ask(name, { ...argument, show: false });
    await vscode.commands.executeCommand("markdown.showPreview", vscode.Uri.file(report.path));
  };
}

export const agentCommands: Commands = {
  coverage: reportOnProject("coverage"),
  inspectAgent: reportOnProject("inspectAgent"),
};
