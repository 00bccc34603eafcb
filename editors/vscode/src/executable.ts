// Finds the server, or installs the copy that the extension carries.
import { execFile } from "node:child_process";
import * as fs from "node:fs/promises";
import * as os from "node:os";
import * as path from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";
import which from "which";
import { expanded, SECTION, selectedPython } from "./settings";

const NAME = "evalset-lsp";
const BIN = process.platform === "win32" ? "Scripts" : "bin";
const PYTHONS = ["python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11"];
const IS_RECENT = "import sys; sys.exit(sys.version_info < (3, 11))";

export const execute = promisify(execFile);

/** Only absolute entries of PATH count: a relative one would be the workspace's to fill. */
async function find(program: string): Promise<string | undefined> {
  const folders = (process.env.PATH ?? "").split(path.delimiter).filter((f) => path.isAbsolute(f));
  const candidates = path.isAbsolute(program)
    ? [program]
    : folders.map((f) => path.join(f, program));
  for (const candidate of candidates) {
    const found = await which(candidate, { nothrow: true });
    if (found) {
      return found;
    }
  }
  return undefined;
}

async function configured(): Promise<string | undefined> {
  // VS Code leaves out the workspace's own value until the workspace is trusted.
  const setting = vscode.workspace.getConfiguration(SECTION).get<string>("server.path");
  if (!setting) {
    return undefined;
  }
  const folder = vscode.workspace.isTrusted
    ? vscode.workspace.workspaceFolders?.[0]?.uri
    : undefined;
  const program = expanded(setting, folder).replace(/^~(?=[\\/])/, () => os.homedir());
  const isBareName = path.basename(program) === program;
  const found = await find(isBareName || !folder ? program : path.resolve(folder.fsPath, program));
  if (!found) {
    throw new Error(`The setting evalset.server.path names "${setting}", which is no program.`);
  }
  return found;
}

async function installed(): Promise<string | undefined> {
  const folders = vscode.workspace.isTrusted ? (vscode.workspace.workspaceFolders ?? []) : [];
  for (const folder of folders) {
    const found = await find(path.join(folder.uri.fsPath, ".venv", BIN, NAME));
    if (found) {
      return found;
    }
  }
  return find(NAME);
}

class PrivateCopy {
  private readonly environment: string;
  private readonly receipt: string;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.environment = path.join(context.globalStorageUri.fsPath, "server");
    this.receipt = path.join(context.globalStorageUri.fsPath, "installed");
  }

  /** Asks before the first installation, but not before an update. */
  async executable(): Promise<string | undefined> {
    const wheel = await this.wheel();
    const program = path.join(this.environment, BIN, NAME);
    const present = await fs.readFile(this.receipt, "utf8").catch(() => undefined);
    if (present !== path.basename(wheel) || !(await find(program))) {
      if (present === undefined && !(await this.offer())) {
        return undefined;
      }
      const progress = {
        location: vscode.ProgressLocation.Notification,
        title: `Installing ${NAME}`,
      };
      await vscode.window.withProgress(progress, () => this.install(wheel));
    }
    return find(program);
  }

  private async wheel(): Promise<string> {
    const folder = this.context.asAbsolutePath("dist");
    const name = (await fs.readdir(folder)).find((each) => each.endsWith(".whl"));
    if (!name) {
      throw new Error(`This build of the extension carries no server. Install ${NAME} on PATH.`);
    }
    return path.join(folder, name);
  }

  private async offer(): Promise<boolean> {
    const choice = await vscode.window.showInformationMessage(
      "Evalset needs its language server. Install it in a private environment? " +
        "This downloads its dependencies, and leaves your projects as they are.",
      "Install",
      "Not Now",
    );
    return choice === "Install";
  }

  private async install(wheel: string): Promise<void> {
    await fs.rm(this.environment, { recursive: true, force: true });
    await fs.mkdir(this.environment, { recursive: true });
    const python = path.join(this.environment, BIN, "python");
    const uv = await find("uv");
    if (uv) {
      await this.run(uv, "venv", "--python", ">=3.11", this.environment);
      await this.run(uv, "pip", "install", "--compile-bytecode", "--python", python, wheel);
    } else {
      await this.run(await this.recentPython(), "-m", "venv", this.environment);
      await this.run(python, "-m", "pip", "install", "--disable-pip-version-check", wheel);
    }
    await fs.writeFile(this.receipt, path.basename(wheel));
  }

  private async recentPython(): Promise<string> {
    for (const name of [...PYTHONS, await selectedPython()]) {
      const python = name && (await find(name));
      if (python && (await this.run(python, "-c", IS_RECENT).catch(() => false))) {
        return python;
      }
    }
    throw new Error("The server needs Python 3.11 or newer, or uv. Install one, then restart it.");
  }

  private async run(program: string, ...args: string[]): Promise<true> {
    this.log.info([program, ...args].join(" "));
    try {
      await execute(program, args, { cwd: path.dirname(this.environment) });
      return true;
    } catch (error) {
      const { stdout, stderr } = error as { stdout: string; stderr: string };
      this.log.error(stdout + stderr);
      const cause = (stderr || stdout).trim().split("\n").at(-1) ?? "";
      throw new Error(`The server could not be installed. ${cause}`, { cause: error });
    }
  }
}

/** Undefined if there is none and the user wants none installed. */
export async function findServer(
  context: vscode.ExtensionContext,
  log: vscode.LogOutputChannel,
): Promise<string | undefined> {
  return (await configured()) ?? (await installed()) ?? new PrivateCopy(context, log).executable();
}
