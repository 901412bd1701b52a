#include "init/tasks.h"

static size_t bucket_of(pid_t pid)
{
	return (size_t)pid % TASK_BUCKETS;
}

static struct task **link_to(struct tasks *tasks, pid_t pid)
{
	struct task **link = &tasks->buckets[bucket_of(pid)];

	while (*link && (*link)->pid != pid)
		link = &(*link)->next;
	return link;
}

struct task *tasks_find(struct tasks *tasks, pid_t pid)
{
	return *link_to(tasks, pid);
}

struct task *tasks_get(struct tasks *tasks, pid_t pid)
{
	struct task **link = link_to(tasks, pid);

	if (!*link) {
		*link = xcalloc(1, sizeof(**link));
		(*link)->pid = pid;
	}
	return *link;
}

void tasks_remove(struct tasks *tasks, pid_t pid)
{
	struct task **link = link_to(tasks, pid);
	struct task *task = *link;

	if (!task)
		return;
	*link = task->next;
	buf_free(&task->approved_script);
	free(task);
}

struct task *tasks_next(struct tasks *tasks, const struct task *previous)
{
	struct task *task = previous ? previous->next : NULL;

	for (size_t i = previous ? bucket_of(previous->pid) + 1 : 0; !task && i < TASK_BUCKETS; i++)
		task = tasks->buckets[i];
	return task;
}
