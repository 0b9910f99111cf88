/*
 * "ahost NAME" for the lab's c-ares image. Debian packages c-ares without its tools.
 * It makes the same call as the real one and exits 0 as that does, so that one case suits both images.
 */
#define CARES_NO_DEPRECATED

#include <ares.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

static void print_addresses(void *name, int status, int timeouts, struct ares_addrinfo *found)
{
	if (status != ARES_SUCCESS) {
		fprintf(stderr, "%s: %s\n", (char *)name, ares_strerror(status));
		return;
	}
	for (const struct ares_addrinfo_node *node = found->nodes; node != NULL; node = node->ai_next) {
		char text[64];

		if (getnameinfo(node->ai_addr, node->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0)
			printf("%s\t%s\n", found->name, text);
	}
}

int main(int argc, char **argv)
{
	const struct ares_addrinfo_hints hints = {.ai_family = AF_UNSPEC};
	ares_channel_t *channel;

	if (argc != 2 || strcmp(argv[1], "-h") == 0) {
		printf("ahost, version %s\nusage: ahost NAME\n", ares_version(NULL));
		return 1;
	}
	/* An event thread would be shorter, but takes an inotify instance to watch resolv.conf. */
	if (ares_init(&channel) != ARES_SUCCESS)
		return 1;
	ares_getaddrinfo(channel, argv[1], NULL, &hints, print_addresses, argv[1]);
	while (ares_queue_active_queries(channel) > 0) {
		fd_set readable = {0}, writable = {0};
		struct timeval wait;

		select(ares_fds(channel, &readable, &writable), &readable, &writable, NULL, ares_timeout(channel, NULL, &wait));
		ares_process(channel, &readable, &writable);
	}
	return 0;
}
