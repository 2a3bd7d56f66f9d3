package io.github.sluicemq.adapters;

import static org.assertj.core.api.Assertions.assertThat;

import com.alibaba.csp.sentinel.AsyncEntry;
import com.alibaba.csp.sentinel.Entry;
import com.alibaba.csp.sentinel.EntryType;
import com.alibaba.csp.sentinel.SphU;
import com.alibaba.csp.sentinel.Tracer;
import com.alibaba.csp.sentinel.cluster.client.ClusterTokenClient;
import com.alibaba.csp.sentinel.cluster.client.TokenClientProvider;
import com.alibaba.csp.sentinel.node.OccupyTimeoutProperty;
import com.alibaba.csp.sentinel.slots.block.BlockException;
import com.alibaba.csp.sentinel.slots.block.ClusterRuleConstant;
import com.alibaba.csp.sentinel.slots.block.RuleConstant;
import com.alibaba.csp.sentinel.slots.block.flow.ClusterFlowConfig;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRule;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRuleManager;
import com.alibaba.csp.sentinel.slots.block.flow.param.ParamFlowClusterConfig;
import com.alibaba.csp.sentinel.slots.block.flow.param.ParamFlowItem;
import com.alibaba.csp.sentinel.slots.block.flow.param.ParamFlowRule;
import com.alibaba.csp.sentinel.slots.block.flow.param.ParamFlowRuleManager;
import io.github.sluicemq.nodes.Cluster;
import io.github.sluicemq.nodes.Eventually;
import io.github.sluicemq.spring.SluiceAutoConfiguration;
import io.github.sluicemq.spring.sentinel.SluiceSentinelAutoConfiguration;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

/** Sentinel's own entries and rules. Its state is static, so each test has resources and flow ids of its own. */
@Timeout(120)
@ExtendWith(OutputCaptureExtension.class)
class SentinelTest {
    private static final int WINDOW_SECONDS = 1000;

    private final ApplicationContextRunner service = new ApplicationContextRunner()
            .withConfiguration(AutoConfigurations.of(SluiceAutoConfiguration.class,
                    SluiceSentinelAutoConfiguration.class))
            .withPropertyValues(Quotas.PROPERTIES);

    @AfterEach
    void forgetRules() {
        load();
        ParamFlowRuleManager.loadRules(List.of());
    }

    @Test
    void theRulesCountIsTheLimitForAllInstancesThroughAFailover() {
        load(rule("checkout", 1, 10));
        try (Cluster cluster = Cluster.start(3)) {
            ApplicationContextRunner instance = service.withPropertyValues("sluice.servers=" + cluster.servers());
            instance.run(context -> {
                assertThat(passes("checkout", 3)).isEqualTo(3);
                cluster.leader().kill();
                assertThat(passes("checkout", 3)).isEqualTo(3);
            });
            instance.run(context -> assertThat(passes("checkout", 10)).isEqualTo(4));
        }
    }

    @Test
    void chargesTheAcquireCount() {
        load(rule("batch", 2, 10));
        service.run(context -> {
            assertThat(List.of(enters("batch", 7), enters("batch", 4), enters("batch", 3), enters("batch", 11)))
                    .containsExactly(true, false, true, false);
            assertThat(TokenClientProvider.getClient().currentServer().getHost())
                    .isEqualTo(Quotas.CLUSTER.node(0).host());
        });
    }

    @Test
    void followsAChangedRuleAndDefinesADeletedQuotaAgain() {
        load(rule("changing", 3, 2));
        service.run(context -> {
            assertThat(passes("changing", 5)).isEqualTo(2);

            load(rule("changing", 3, 5));
            Eventually.until("the new count holds", () -> enters("changing", 1));
            assertThat(passes("changing", 5)).as("what was spent stays spent").isEqualTo(2);

            Quotas.CLUSTER.cli("quota", "delete", "sentinel.flow.3", "--force");
            Eventually.until("the quota is back", () -> {
                enters("changing", 1);
                return Quotas.CLUSTER.cli("export").contains("sentinel.flow.3");
            });
            long left = 5 - Quotas.used("sentinel.flow.3");
            assertThat(passes("changing", 9)).isEqualTo(left).isGreaterThan(0);
        });
    }

    @Test
    void aCountOfZeroBlocksEverything() {
        load(rule("closed", 4, 0));
        service.run(context -> assertThat(passes("closed", 1)).isZero());
    }

    @Test
    void aWindowTooShortForOneCallStillAdmits() {
        FlowRule rule = rule("brief", 12, 0).setCount(5);
        rule.getClusterConfig().setWindowIntervalMs(100);
        load(rule);
        service.run(context -> assertThat(enters("brief", 1)).isTrue());
    }

    @Test
    void rulesWithSentinelsDefaultsHaveTheirCountForEachInstanceOfTheService() {
        load(new FlowRule("shared").setCount(0.002).setClusterMode(true).setClusterConfig(
                        new ClusterFlowConfig().setFlowId(5L).setWindowIntervalMs(WINDOW_SECONDS * 1000)),
                new FlowRule("workers").setGrade(RuleConstant.FLOW_GRADE_THREAD).setCount(1).setClusterMode(true)
                        .setClusterConfig(new ClusterFlowConfig().setFlowId(13L)));
        ParamFlowRuleManager.loadRules(List.of(hotRule(ParamFlowItem.newItem("vip", 3))
                .setClusterConfig(new ParamFlowClusterConfig().setFlowId(14L))));
        ApplicationContextRunner shop = service.withPropertyValues("sluice.sentinel.enabled=true",
                "spring.application.name=shop");
        shop.run(first -> shop.run(second -> {
            Eventually.until("two idle instances count", () -> Quotas.used("sentinel.instances?key=shop") == 2);
            shop.run(third -> {
                Eventually.until("three share the limit", () -> enters("workers", 3));
                assertThat(enters("workers", 4)).isFalse();
                assertThat(passes("shared", 9)).isEqualTo(6);
                assertThat(passes("search", 9, "ann")).isEqualTo(6);
                assertThat(passes("search", 12, "vip")).isEqualTo(9);
            });
            shop.withPropertyValues("spring.application.name=other")
                    .run(other -> assertThat(passes("search", 9, "bob")).isEqualTo(2));
        }));
    }

    @Test
    void aPrioritizedEntryWaitsForRoom() {
        FlowRule rule = rule("urgent", 6, 0).setCount(10);
        rule.getClusterConfig().setWindowIntervalMs(100);
        OccupyTimeoutProperty.updateTimeout(1000);
        load(rule);
        service.run(context -> {
            long began = System.nanoTime();
            for (int i = 0; i < 4; i++) {
                SphU.entryWithPriority("urgent").exit();
            }
            assertThat(Duration.ofNanos(System.nanoTime() - began)).isGreaterThan(Duration.ofMillis(250));
        });
    }

    @Test
    void aRuleByThreadCountHoldsAPermitUntilTheEntryExits() {
        load(rule("pool", 7, 0).setGrade(RuleConstant.FLOW_GRADE_THREAD).setCount(2));
        service.run(context -> {
            AsyncEntry async = SphU.asyncEntry("pool");
            Entry plain = SphU.entry("pool");
            assertThat(enters("pool", 1)).isFalse();
            plain.exit();
            Eventually.until("one permit is back", () -> Quotas.used("sentinel.threads.7") == 1);
            async.exit();
            Eventually.until("both are back", () -> Quotas.used("sentinel.threads.7") == 0);
        });
    }

    @Test
    void aQuotaOfTheUsersOwnMayBeABreaker() {
        Quotas.define("payments", Quotas.BREAKER);
        load(rule("pay", 8, 0));
        service.withPropertyValues("sluice.sentinel.quotas.8=payments").run(context -> {
            for (int i = 0; i < 2; i++) {
                Entry entry = SphU.entry("pay");
                Tracer.traceEntry(new IllegalStateException("declined"), entry);
                entry.exit();
            }
            Eventually.until("the breaker is open", () -> Quotas.isOpen("payments"));
            assertThat(enters("pay", 1)).isFalse();
        });
    }

    @Test
    void aHotParameterIsTheKeyAndItsItemsAreOverrides() {
        ParamFlowRuleManager.loadRules(List.of(hotRule(ParamFlowItem.newItem("big \"shop\"", 4),
                ParamFlowItem.newItem(7, 0))));
        service.run(context -> {
            assertThat(passes("search", 5, "ann")).isEqualTo(2);
            assertThat(passes("search", 5, "big \"shop\"")).isEqualTo(4);
            assertThat(passes("search", 5, 7)).isZero();
            assertThat(enters("search", 1, List.of("bob", "cy"))).isTrue();
            assertThat(enters("search", 1, List.of("dee", "ann"))).isFalse();
            assertThat(passes("search", 5, "cy")).isEqualTo(1);

            ParamFlowRuleManager.loadRules(List.of(hotRule()));
            Eventually.until("the item is gone", () -> enters("search", 1, 7));
            assertThat(Quotas.show("sentinel.param.9")).doesNotContain("overrides");
        });
    }

    @Test
    void anyTextIsAValueAndAnItem() {
        List<String> values = List.of("/a/*", "/a/%2A", "*", ">", "a.>", "", "%", " ", "+", "<<", "null", "$1\\",
                "\u201cquoted\u201d", "a\nb\0\177\u0085\u2028\uffff", "\ud800", "\u5e97\ud840\udc00",
                "x".repeat(255), "x".repeat(256), "x".repeat(257), "*".repeat(5000));
        service.withPropertyValues("sluice.sentinel.prefix=text").run(context -> {
            ParamFlowRuleManager.loadRules(List.of(hotRule(
                    values.stream().map(value -> ParamFlowItem.newItem(value, 3)).toArray(ParamFlowItem[]::new))));
            assertThat(values).allSatisfy(value -> assertThat(passes("search", 4, value)).isEqualTo(3));
            assertThat(passes("search", 4, "/b/*")).isEqualTo(2);
            assertThat(Quotas.used("text.param.9?key=/a/%252A")).as("the cluster has counted").isEqualTo(3);
        });
    }

    @Test
    void aRuleThatCannotBeServedIsCheckedLocally(CapturedOutput output) {
        try (Cluster cluster = Cluster.plan(1, "--allow-anonymous")) {
            ApplicationContextRunner shop = service.withPropertyValues("sluice.servers=" + cluster.servers(),
                    "sluice.username=shop", "sluice.password=a-long-password");
            shop.withPropertyValues("sluice.guard.timeout=20ms").run(context -> assertCheckedLocally());

            cluster.start().cliWithInput("another-password", "user", "add", "root", "--admin", ">");
            cluster.cliWithInput("a-long-password", "user", "add", "shop", "--acquire", "sentinel.>");
            shop.run(context -> assertCheckedLocally());
            assertThat(output).containsOnlyOnce("The quota \"sentinel.flow.15\" cannot be defined")
                    .containsOnlyOnce("The instances cannot be counted").doesNotContain("Calls fail");
            shop.withPropertyValues("sluice.sentinel.prefix=forbidden", "sluice.sentinel.quotas.15=misspelt")
                    .run(context -> assertCheckedLocally());
        }
    }

    private static void assertCheckedLocally() throws BlockException {
        load(rule("alone", 15, 3), rule("single", 16, 0).setGrade(RuleConstant.FLOW_GRADE_THREAD).setCount(1));
        ParamFlowRuleManager.loadRules(List.of(hotRule(ParamFlowItem.newItem("vip", 4))
                .setClusterConfig(new ParamFlowClusterConfig().setFlowId(17L))));
        assertThat(List.of(passes("alone", 5), passes("search", 5, "ann"), passes("search", 5, "vip")))
                .containsExactly(3L, 2L, 4L);
        Entry only = SphU.entry("single");
        assertThat(enters("single", 1)).isFalse();
        only.exit();
        assertThat(enters("single", 1)).isTrue();
    }

    @Test
    void inAnOutageARuleFallsBackOnItsOwnCountOrElseOnTheOutagePolicy() {
        FlowRule local = rule("local", 10, 0).setGrade(RuleConstant.FLOW_GRADE_THREAD).setCount(1);
        local.getClusterConfig().setFallbackToLocalWhenFail(true);
        load(local, rule("strict", 11, 100));
        try (Cluster down = Cluster.plan(1)) {
            for (String policy : List.of("refuse", "allow")) {
                service.withPropertyValues("sluice.servers=" + down.servers(), "sluice.guard.timeout=20ms",
                        "sluice.guard.outage=" + policy).run(context -> {
                            Entry first = SphU.entry("local");
                            assertThat(enters("local", 1)).isFalse();
                            first.exit();
                            assertThat(enters("strict", 1)).isEqualTo(policy.equals("allow"));
                        });
            }
        }
    }

    @Test
    void replacesAnotherTokenClientOnlyIfAsked() {
        service.run(first -> {
            ClusterTokenClient other = TokenClientProvider.getClient();
            assertThat(other).isNotNull();
            service.run(second -> assertThat(TokenClientProvider.getClient()).isSameAs(other));
            assertThat(other.getState()).isNotZero();
            service.withPropertyValues("sluice.sentinel.enabled=true").run(second -> {
                assertThat(TokenClientProvider.getClient()).isNotNull().isNotSameAs(other);
                assertThat(other.getState()).as("it was stopped").isZero();
            });
            assertThat(TokenClientProvider.getClient()).isSameAs(other);
        });
        service.withPropertyValues("sluice.sentinel.enabled=false")
                .run(context -> assertThat(TokenClientProvider.getClient()).isNull());
    }

    /** Admits so many in a window that outlasts the test, and does not fall back. */
    private static FlowRule rule(String resource, long flowId, int inWindow) {
        return new FlowRule(resource).setCount((double) inWindow / WINDOW_SECONDS).setClusterMode(true)
                .setClusterConfig(new ClusterFlowConfig().setFlowId(flowId).setWindowIntervalMs(WINDOW_SECONDS * 1000)
                        .setThresholdType(ClusterRuleConstant.FLOW_THRESHOLD_GLOBAL).setFallbackToLocalWhenFail(false));
    }

    private static ParamFlowRule hotRule(ParamFlowItem... items) {
        return new ParamFlowRule("search").setParamIdx(0).setCount(2).setDurationInSec(WINDOW_SECONDS)
                .setParamFlowItemList(List.of(items)).setClusterMode(true).setClusterConfig(new ParamFlowClusterConfig()
                        .setFlowId(9L).setThresholdType(ClusterRuleConstant.FLOW_THRESHOLD_GLOBAL));
    }

    private static void load(FlowRule... rules) {
        FlowRuleManager.loadRules(List.of(rules));
    }

    private static long passes(String resource, int tries, Object... args) {
        return IntStream.range(0, tries).filter(i -> enters(resource, 1, args)).count();
    }

    private static boolean enters(String resource, int count, Object... args) {
        try {
            SphU.entry(resource, EntryType.IN, count, args).exit(count, args);
            return true;
        } catch (BlockException e) {
            return false;
        }
    }
}
