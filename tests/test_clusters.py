"""Starting and stopping clusters. Shell scripts simulate the batch systems."""

import os
import signal
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import dask_jobqueue
import pytest
from distributed import Security
from helpers import PROJECT_ROOT, read_code_blocks, run_shell, write_lines

from svkit.io.cluster_options import read_cluster_options
from svkit.runtime import tls
from svkit.runtime.batch_options import build_job_options

LOOPBACK_OPTIONS = ["scheduler_options: {host: 127.0.0.1}", "worker_extra_args: [--host=127.0.0.1]"]


def write_fake_program(name, script):
    write_lines(f"bin/{name}", ["#!/bin/bash", script]).chmod(0o755)


@pytest.fixture
def command_prefix():
    """A with_cluster.py command whose jobs start at once. A job's id is its process group."""
    submit_script = 'setsid bash -c "$(cat $1)" >>worker.log 2>&1 & echo $! | tee -a submitted'
    for name in ("sbatch", "qsub"):
        write_fake_program(name, submit_script)
    for name in ("scancel", "qdel"):
        write_fake_program(name, "echo $1 >>canceled; kill -KILL -- -$1")
    write_lines("conf", LOOPBACK_OPTIONS)
    return "PATH=$PWD/bin:$PATH with_cluster.py --nj 1 --config conf"


@pytest.mark.parametrize("batch_system", ["slurm", "sge", "pbs"])
def test_jobs_run_in_a_batch_job_that_is_canceled_afterward(command_prefix, batch_system):
    script = """
import os
from svkit.runtime.parallel import run_jobs, start_workers
with start_workers(1) as workers:
    print(*set(run_jobs(workers, os.getpgid, [0, 0], "process groups")))
"""
    write_lines("step.py", script)
    process_group = run_shell(f"{command_prefix} {batch_system} -- python step.py", ".").stdout
    assert Path("submitted").read_text() == process_group
    assert Path("canceled").read_text() == process_group
    assert not list(Path().glob(".dask-*"))


def test_the_command_stops_when_every_worker_has_exited(command_prefix):
    script_lines = [
        "until grep -q Registered worker.log; do sleep 0.1; done",
        "scancel $(<submitted)",
        "sleep 20",
    ]
    write_lines("job.sh", script_lines)
    short_timeout = {"DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT": "0.1s"}
    result = run_shell(f"{command_prefix} slurm -- bash job.sh", ".", 2, **short_timeout)
    assert "workers have exited" in result.stderr


def test_ctrl_c_stops_the_command_with_one_message():
    launcher = [sys.executable, PROJECT_ROOT / "utils/with_cluster.py", "--nj", "1", "local", "--"]
    with subprocess.Popen(
        [*launcher, "bash", "-c", "echo started; sleep 20 || exit; echo not terminated"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    ) as process:
        assert process.stdout.readline() == "started\n"
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.read() == "interrupted; run the command again to resume\n"
    assert process.returncode == 130


def create_tls_socket_pair(security):
    server_context = security.get_listen_args("scheduler")["ssl_context"]
    client_context = security.get_connection_args("worker")["ssl_context"]
    server_socket, client_socket = socket.socketpair()
    with ThreadPoolExecutor(1) as pool:
        client_handshake = pool.submit(client_context.wrap_socket, client_socket)
        server = server_context.wrap_socket(server_socket, server_side=True)
        return server, client_handshake.result()


def test_tls_is_not_patched_on_other_python_versions(monkeypatch):
    monkeypatch.setattr(ssl.SSLContext, "sslsocket_class", ssl.SSLSocket)
    monkeypatch.setattr(tls, "IS_PYTHON_AFFECTED", False)
    tls.dask_setup()
    assert ssl.SSLContext.sslsocket_class is ssl.SSLSocket


def test_a_closed_tls_connection_does_not_affect_another(monkeypatch):
    # monkeypatch restores this attribute after the test, undoing dask_setup.
    monkeypatch.setattr(ssl.SSLContext, "sslsocket_class", ssl.SSLSocket)
    tls.dask_setup()
    security = Security.temporary()
    open_server, open_client = create_tls_socket_pair(security)
    broken_server, closed_client = create_tls_socket_pair(security)
    with open_server, open_client, broken_server:
        closed_client.close()
        with pytest.raises(BrokenPipeError):
            broken_server.send(b"undeliverable")
        open_server.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            open_server.recv(5)
        open_client.send(b"hello")
        assert open_server.recv(5) == b"hello"


@pytest.fixture
def render_job_script(monkeypatch):
    """A function from a batch system, the user's YAML and the site's to a worker's job script."""

    def render(batch_system, user_yaml, site_yaml="{}"):
        site_path = write_lines("jobqueue.yaml", f"jobqueue: {{{batch_system}: {site_yaml}}}")
        site_config = dask.config.collect([str(site_path)], env={})
        monkeypatch.setattr(dask.config, "collect", lambda: site_config)
        user_options = read_cluster_options(write_lines("cluster.yaml", user_yaml))
        options = build_job_options(batch_system, user_options)
        del options["scheduler_options"], options["shared_temp_directory"]
        job_class = getattr(dask_jobqueue, f"{batch_system.upper()}Cluster").job_cls
        return job_class("tls://127.0.0.1:1", name="worker", **options).job_script()

    return render


@pytest.mark.parametrize("account", ['"00123"', "00123"])
def test_cluster_options_are_passed_as_written(render_job_script, account):
    script = render_job_script("slurm", [f"account: {account}", "queue: null", "nanny: false"])
    assert "#SBATCH -A 00123\n" in script
    assert "#SBATCH -p" not in script
    assert "--no-nanny" in script


SITE_YAML = "{memory: 7GB, walltime: '00:30:00', job-script-prologue: [module load python]}"


def test_the_site_configuration_overrides_the_defaults(render_job_script):
    script = render_job_script("slurm", "", SITE_YAML)
    for expected_line in ("#SBATCH --mem=7G", "#SBATCH -t 00:30:00", "module load python"):
        assert expected_line in script.splitlines()


def test_the_user_overrides_the_site_configuration(render_job_script):
    user_lines = ["memory: 20GiB", "walltime: 1:00:00", "job_script_prologue: module load other"]
    script = render_job_script("slurm", user_lines, SITE_YAML)
    for expected_line in ("#SBATCH --mem=20G", "#SBATCH -t 1:00:00", "module load other"):
        assert expected_line in script.splitlines()
    assert "module load python" not in script


@pytest.mark.parametrize(
    ("batch_system", "memory_request"),
    [("slurm", "--mem=2G"), ("sge", "-l mem_free=1908M"), ("pbs", "mem=1908MB")],
)
def test_the_documented_options_work(render_job_script, batch_system, memory_request):
    (user_yaml,) = read_code_blocks("docs/clusters.md", "yaml")
    script = render_job_script(batch_system, user_yaml)
    assert "-A speech" in script
    assert memory_request in script


def test_an_unknown_cluster_kind_is_reported():
    result = run_shell("$ROOT/egs/cids/run.sh --work work --cluster slurn", ".", 2)
    assert 'unknown cluster "slurn"' in result.stderr


def test_a_rejected_submission_is_reported():
    write_fake_program("sbatch", "cat $1 >>job_script; echo no such queue >&2; exit 1")
    write_lines("conf", ["walltime: 3:00:00", *LOOPBACK_OPTIONS])
    result = run_shell("PATH=$PWD/bin:$PATH with_cluster.py --config conf slurm -- true", ".", 2)
    assert result.stderr.endswith("error: cannot start the slurm cluster: no such queue\n")
    job_script = Path("job_script").read_text()
    for expected_text in ("3:00:00", "tls://", "--no-dashboard"):
        assert expected_text in job_script
