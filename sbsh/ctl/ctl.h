/* The commands of sbshctl. Each gets its own name as argv[0] and returns the exit status. */
#pragma once

int ctl_approve(int argc, char **argv);

int ctl_check(int argc, char **argv);

int ctl_sessions(int argc, char **argv);

int ctl_diff(int argc, char **argv);

int ctl_apply(int argc, char **argv);

int ctl_reset(int argc, char **argv);

int ctl_doctor(int argc, char **argv);

int ctl_explain(int argc, char **argv);

int ctl_image(int argc, char **argv);

int ctl_learn(int argc, char **argv);

int ctl_log(int argc, char **argv);

int ctl_report(int argc, char **argv);

int ctl_replay(int argc, char **argv);

int ctl_metrics(int argc, char **argv);

int ctl_ps(int argc, char **argv);

int ctl_kill(int argc, char **argv);

int ctl_verify(int argc, char **argv);
