"""Usage: drivers.py TRIAL. Uses the agent's account as a program would, and prints what it got."""
import sys
import warnings

warnings.simplefilter("ignore")


def connect():
    import paramiko

    client = paramiko.SSHClient()
    client.load_system_host_keys()
    client.connect("localhost", username="agent", allow_agent=False,
                   key_filename="/root/.ssh/id_ed25519")
    return client


def exec_command():
    client = connect()
    stdin, stdout, stderr = client.exec_command("tr a-z A-Z; echo b >&2; exit 3")
    stdin.write("a\n")
    stdin.channel.shutdown_write()
    print(stdout.read(), stderr.read(), stdout.channel.recv_exit_status())
    _, stdout, _ = client.exec_command("rm notes.txt")
    print(stdout.read(), stdout.channel.recv_exit_status())


def invoke_shell():
    client = connect()
    channel = client.invoke_shell()
    for line in ("cd /usr", "x=6", "read -r y", "7", 'echo "$PWD $((x * y))"', "exit 5"):
        channel.sendall(line + "\n")
    print(channel.makefile().read().decode().replace("\r", ""))
    print("status", channel.recv_exit_status())


def open_sftp():
    client = connect()
    try:
        sftp = client.open_sftp()
        print(sftp.listdir(), sftp.open("notes.txt").readline().strip())
        sftp.open("new", "w")
    except OSError as error:
        print(error)


def prompt():
    import pexpect

    shell = pexpect.spawn("ssh -S none agent@localhost", encoding="utf-8", timeout=60)
    shell.sendline("PS1='[END''] '")
    shell.expect_exact("[END] ")
    for line in ("cat notes.txt | wc -l", "false", "rm notes.txt"):
        shell.sendline(line)
        shell.expect_exact("[END] ")
        shell.sendline("echo $?")
        shell.expect_exact("[END] ")
        print(shell.before.split())
    shell.sendeof()
    shell.expect(pexpect.EOF)


def pxssh():
    from pexpect import pxssh

    shell = pxssh.pxssh(encoding="utf-8", timeout=60, options={"ControlPath": "none"})
    shell.login("localhost", "agent", sync_original_prompt=False, login_timeout=60)
    shell.sendline("echo $((6 * 7))")
    shell.prompt()
    print(shell.before.split()[-1])
    shell.logout()


globals()[sys.argv[1]]()
