// Finds and starts other programs.
import { execFile } from "node:child_process";
import * as os from "node:os";
import * as path from "node:path";
import { promisify } from "node:util";
import which from "which";

export const SERVER = "evalset-lsp";
export const BIN = process.platform === "win32" ? "Scripts" : "bin";

/** Only absolute entries of PATH count: a relative one would be the workspace's to fill. */
export async function find(program: string): Promise<string | undefined> {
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

/** Node starts a batch file, such as a shim of pyenv-win, only through the shell. */
export function launch(program: string, args: string[]) {
  const shell = /\.(bat|cmd)$/i.test(program);
  const word = (text: string) => (shell ? `"${text}"` : text);
  // Not in the workspace: a version manager's shim would let it choose the program.
  return { command: word(program), args: args.map(word), options: { shell, cwd: os.homedir() } };
}

/** What it prints. */
export async function execute(program: string, ...given: string[]): Promise<string> {
  const { command, args, options } = launch(program, given);
  return (await promisify(execFile)(command, args, options)).stdout.trim();
}
