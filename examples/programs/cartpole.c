/* CartPole as a simulator program. Build it with: cc -O2 -o cartpole cartpole.c -lm */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double x, speed, angle, spin;
static int steps;

static double near_zero(void) { return 0.1 * rand() / RAND_MAX - 0.05; }

/* The pole is 1 m long and weighs 0.1 kg, the cart weighs 1 kg, and a step is 0.02 s. */
static void push(double force) {
    double shared = (force + 0.05 * spin * spin * sin(angle)) / 1.1;
    double turning = (9.8 * sin(angle) - cos(angle) * shared) /
                     (0.5 * (4.0 / 3 - 0.1 * cos(angle) * cos(angle) / 1.1));
    x += 0.02 * speed;
    speed += 0.02 * (shared - 0.05 * turning * cos(angle) / 1.1);
    angle += 0.02 * spin;
    spin += 0.02 * turning;
    steps++;
}

static const char *truth(int holds) { return holds ? "true" : "false"; }

int main(void) {
    char line[4096];
    int number;
    /* rljob writes a request's fields in a fixed order and with no spaces, so sscanf will do. */
    while (fgets(line, sizeof line, stdin)) {
        if (sscanf(line, "{\"type\":\"step\",\"action\":%d", &number) == 1) {
            push(number ? 10 : -10);
            printf("{\"observation\":[%.6f,%.6f,%.6f,%.6f],\"reward\":1,"
                   "\"terminated\":%s,\"truncated\":%s}\n",
                   x, speed, angle, spin, truth(fabs(x) > 2.4 || fabs(angle) > 0.20944),
                   truth(steps == 500));
        } else if (strstr(line, "{\"type\":\"reset\"") == line) {
            if (sscanf(line, "{\"type\":\"reset\",\"seed\":%d", &number) == 1) srand(number);
            x = near_zero(), speed = near_zero(), angle = near_zero(), spin = near_zero();
            steps = 0;
            printf("{\"observation\":[%.6f,%.6f,%.6f,%.6f]}\n", x, speed, angle, spin);
        } else {
            puts("{\"observationSpace\":{\"type\":\"Box\",\"shape\":[4]},"
                 "\"actionSpace\":{\"type\":\"Discrete\",\"n\":2}}");
        }
        fflush(stdout);
    }
    return 0;
}
