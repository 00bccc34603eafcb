// Installs the server that the extension carries, in an environment of its own.
import * as fs from "node:fs/promises";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { BIN, execute, find, SERVER } from "./programs";
import { selectedPython } from "./settings";

const PYTHONS = ["python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11"];
const OLDEST_MINOR = 11;
const PREFIX = "server";
const DAY_MS = 24 * 60 * 60 * 1000;

export class PrivateCopy {
  /** Each installation gets a new folder in here, since other windows may be using the last. */
  private readonly folder: string;
  /** Two lines: the wheel that was installed last, and its folder's name. */
  private readonly receipt: string;
  private installing: Promise<void> | undefined;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    const storage = context.globalStorageUri.fsPath;
    // The Microsoft Store's Python writes to a hidden copy of AppData, where the storage is.
    this.folder =
      process.platform === "win32" ? path.join(os.homedir(), ".vscode-evalset") : storage;
    this.receipt = path.join(storage, "installed");
  }

  /** Undefined until the user has asked for a first installation. Updates need no asking. */
  async executable(isAsked: boolean): Promise<string | undefined> {
    const present = await this.present();
    if (!present && !isAsked) {
      return undefined;
    }
    const wheel = await this.wheel();
    if (present?.wheel === path.basename(wheel) && present.program) {
      return present.program;
    }
    const progress = {
      location: vscode.ProgressLocation.Notification,
      title: `Installing ${SERVER}`,
    };
    this.installing ??= Promise.resolve(
      vscode.window.withProgress(progress, () => this.install(wheel, present?.name)),
    ).finally(() => (this.installing = undefined));
    await this.installing;
    return (await this.present())?.program;
  }

  private async present() {
    const receipt = await fs.readFile(this.receipt, "utf8").catch(() => undefined);
    if (receipt === undefined) {
      return undefined;
    }
    const [wheel, name = PREFIX] = receipt.split("\n");
    return { wheel, name, program: await find(path.join(this.folder, name, BIN, SERVER)) };
  }

  private async wheel(): Promise<string> {
    const folder = this.context.asAbsolutePath("dist");
    const name = (await fs.readdir(folder)).find((each) => each.endsWith(".whl"));
    if (!name) {
      throw new Error(`This build of the extension carries no server. Install ${SERVER} on PATH.`);
    }
    return path.join(folder, name);
  }

  private async install(wheel: string, previous: string | undefined): Promise<void> {
    for (const folder of [this.folder, path.dirname(this.receipt)]) {
      await fs.mkdir(folder, { recursive: true });
    }
    const environment = await fs.mkdtemp(path.join(this.folder, `${PREFIX}-`));
    try {
      await this.fill(environment, wheel);
    } catch (error) {
      await this.remove(environment);
      throw error;
    }
    await fs.writeFile(this.receipt, [wheel, environment].map((p) => path.basename(p)).join("\n"));
    for (const name of await fs.readdir(this.folder)) {
      if (name.startsWith(PREFIX) && name !== previous) {
        await this.remove(path.join(this.folder, name), DAY_MS);
      }
    }
  }

  private async fill(environment: string, wheel: string): Promise<void> {
    const python = path.join(environment, BIN, "python");
    const uv = await find("uv");
    if (uv) {
      await this.run(uv, "venv", "--python", `>=3.${String(OLDEST_MINOR)}`, environment);
      await this.run(uv, "pip", "install", "--compile-bytecode", "--python", python, wheel);
    } else {
      await this.run(await this.recentPython(), "-m", "venv", environment);
      await this.run(python, "-m", "pip", "install", "--disable-pip-version-check", wheel);
    }
  }

  /** Windows refuses to rename a folder that is in use, which then stays whole. */
  private async remove(environment: string, minimumAge = -Infinity): Promise<void> {
    try {
      if (Date.now() - (await fs.stat(environment)).mtimeMs > minimumAge) {
        await fs.rename(environment, `${environment}-old`);
        await fs.rm(`${environment}-old`, { recursive: true });
      }
    } catch (error) {
      this.log.warn(`${environment} is left for the next update to remove.`, error);
    }
  }

  private async recentPython(): Promise<string> {
    for (const name of [...PYTHONS, await selectedPython()]) {
      const python = name && (await find(name));
      const version = python ? await execute(python, "--version").catch(() => "") : "";
      if (python && Number(/^Python 3\.(\d+)/.exec(version)?.[1]) >= OLDEST_MINOR) {
        return python;
      }
    }
    throw new Error("The server needs Python 3.11 or newer, or uv. Install one, then try again.");
  }

  private async run(program: string, ...args: string[]): Promise<void> {
    this.log.info([program, ...args].join(" "));
    try {
      await execute(program, ...args);
    } catch (error) {
      const { stdout = "", stderr = "" } = error as { stdout?: string; stderr?: string };
      this.log.error(stdout + stderr);
      const cause = (stderr || stdout).trim().split("\n").at(-1) ?? "";
      throw new Error(`The server could not be installed. ${cause}`, { cause: error });
    }
  }
}
